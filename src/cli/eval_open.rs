//! `rlrc eval open`: accuracy when strangers may turn up, with no daemon.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::ensure;
use rayon::prelude::*;
use serde::Serialize;

use super::calibrate::Photos;
use super::output;
use crate::classify::open_set::{Calibration, StrangerRate};
use crate::eval::open_set::{Fold, Rule, RuleResult, Study, charts, recipe_for};
use crate::eval::plot;
use crate::vision::Models;

/// Measures how many enrolled people are named, and how many strangers, beside the usual matching rules.
#[derive(clap::Args)]
#[group(id = "open")]
pub struct Args {
    #[command(flatten)]
    photos: Photos,
    /// How many of each person's photos to enrol; give several numbers with commas
    #[arg(long, value_name = "N", value_delimiter = ',', default_value = "5,1")]
    samples: Vec<NonZeroUsize>,
    /// Cross-fit: score each of this many folds with a calibration fitted to the others, and not with the
    /// pack's. Needed if the pack was calibrated on these photos
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(2..=20))]
    folds: Option<u8>,
    /// The share of strangers that may be named
    #[arg(long, value_name = "RATE", default_value_t)]
    stranger_rate: StrangerRate,
    /// Print one JSON object a row
    #[arg(long)]
    json: bool,
    /// Also plot TPIR against FPIR in this SVG file
    #[arg(long, value_name = "FILE", value_parser = super::eval::svg_file)]
    plot: Option<PathBuf>,
}

/// Shares from 0 to 1. The last three are at the daemon's threshold, which the other rules lack. A group with
/// no probes has only the last.
#[derive(Serialize)]
struct Row {
    group: String,
    rule: Rule,
    samples: usize,
    rank1: Option<f64>,
    tpir_at_1_percent: Option<f64>,
    tpir_at_0_1_percent: Option<f64>,
    named_rightly: Option<f64>,
    named_wrongly: Option<f64>,
    strangers_named: Option<f64>,
}

impl Row {
    /// `None` if the rule has no figure to show.
    fn new(RuleResult { group, rule, photos, curve }: &RuleResult) -> Option<Self> {
        let (is_ours, has_probes) = (*rule == Rule::Rlrc, !curve.probes.is_empty());
        (is_ours || has_probes).then(|| Self {
            group: group.clone(),
            rule: *rule,
            samples: *photos,
            rank1: has_probes.then(|| curve.rank1()),
            tpir_at_1_percent: has_probes.then(|| curve.tpir(0.01)),
            tpir_at_0_1_percent: has_probes.then(|| curve.tpir(0.001)),
            named_rightly: (is_ours && has_probes).then(|| curve.named_rightly()),
            named_wrongly: (is_ours && has_probes).then(|| curve.named_wrongly()),
            strangers_named: is_ours.then(|| curve.strangers_named()),
        })
    }

    fn cells(&self) -> Vec<String> {
        let percent =
            |share: Option<f64>| share.map(|share| format!("{:.2}%", 100.0 * share)).unwrap_or_default();
        let ranked = [self.rank1, self.tpir_at_1_percent, self.tpir_at_0_1_percent];
        let shares = ranked.into_iter().chain([self.named_rightly, self.named_wrongly, self.strangers_named]);
        let labels = [self.group.clone(), self.samples.to_string(), self.rule.to_string()];
        labels.into_iter().chain(shares.map(percent)).collect()
    }
}

/// Runs the protocol and prints one row for each group, number of samples and rule.
pub fn run(args: Args) -> anyhow::Result<()> {
    let (pack, extractor) = (args.photos.pack()?, args.photos.features);
    let mut calibrations = Vec::new();
    if args.folds.is_none() {
        calibrations.push(Arc::new(Calibration::from_json(&pack.calibration(extractor.name())?)?));
    }
    let corpus = args.photos.read(&Models::load(&pack)?, args.folds.is_some())?;
    let mut looks = corpus.studies.iter().flat_map(|study| &study.strangers).flat_map(|photo| &photo.look);
    if let (Some(calibration), Some(look)) = (calibrations.first(), looks.next()) {
        let (fitted, found) = (calibration.dimensions(), look.features.len());
        ensure!(
            fitted == found,
            "the calibration is for {fitted} dimensions and not {found}: run `rlrc calibrate`"
        );
    }
    if let Some(of) = args.folds.map(usize::from) {
        let recipe = recipe_for(&pack, extractor)?;
        let calibrate = |index| corpus.calibrate(recipe, Some(Fold { index, of })).map(Arc::new);
        calibrations = (0..of).into_par_iter().map(calibrate).collect::<Result<_, _>>()?;
    }
    let trials: Vec<_> = corpus.studies.iter().flat_map(|study| trials(study, &args.samples)).collect();
    let evaluate =
        |&(study, samples): &(&Study, usize)| study.evaluate(samples, &calibrations, args.stranger_rate);
    let results: Vec<_> = trials.par_iter().flat_map_iter(evaluate).collect();

    let mut rows = results.iter().filter_map(Row::new);
    if args.json {
        rows.try_for_each(|row| output::json_line(&row))?;
    } else {
        let header = [
            "Group",
            "Samples",
            "Rule",
            "Rank 1",
            "TPIR at 1%",
            "at 0.1%",
            "Named",
            "Misnamed",
            "Strangers named",
        ];
        output::table(&header, rows.map(|row| row.cells()))?;
        for Study { name, people, strangers } in &corpus.studies {
            let probes: usize = people.iter().map(|person| person.probes.len()).sum();
            let (people, strangers) = (people.len(), strangers.len());
            output::line(format_args!(
                "{name}: {people} people, {probes} probes and {strangers} strangers."
            ))?;
        }
        output::line(format_args!(
            "The last three columns are at a stranger rate of {}.",
            args.stranger_rate
        ))?;
    }
    if let Some(path) = &args.plot {
        let charts = charts(&results);
        ensure!(
            !charts.is_empty(),
            "there is nothing to plot: put more photos of the enrolled people in probes/"
        );
        plot::save(path, &charts)?;
    }
    Ok(())
}

/// The study with each number of samples that was asked for, as far as its people have that many photos.
fn trials<'a>(study: &'a Study, asked: &[NonZeroUsize]) -> Vec<(&'a Study, usize)> {
    let most = study.people.iter().map(|person| person.enrolment.len()).max().unwrap_or(1);
    let mut counts: Vec<_> = asked.iter().map(|samples| samples.get().min(most)).collect();
    counts.dedup();
    counts.into_iter().map(|samples| (study, samples)).collect()
}
