//! `rlrc eval`: closed-set accuracy on cropped faces, with no daemon.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};

use super::{eval_liveness, eval_open, output};
use crate::classify::{Ridge, ShortlistSize};
use crate::eval::dataset::{Dataset, Partition, Split};
use crate::eval::report::{self, Row};
use crate::eval::{Algorithm, Covering, PixelMode, Sweep, plot};
use crate::vision::{Extractor, pixels};

/// Measures accuracy on cropped faces. Give several values, with commas, to sweep a setting.
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Args {
    #[command(subcommand)]
    protocol: Option<Protocol>,
    /// A folder of one folder a person
    #[arg(required = true)]
    dir: Option<PathBuf>,
    /// pixels, pixels-normalized, pixels-robust or pixels-normalized-robust
    #[arg(long, value_delimiter = ',', default_value = "pixels", value_parser = pixel_mode)]
    features: Vec<PixelMode>,
    /// The side of the square that faces are shrunk to, in pixels
    #[arg(long, value_delimiter = ',', default_values_t = [pixels::GALLERY_SIZE], value_parser = size)]
    size: Vec<u32>,
    /// The method or baseline
    #[arg(long, value_delimiter = ',', default_value = "lrc,rlrc1,rlrc2")]
    method: Vec<Algorithm>,
    /// The number of classes on RLRC's shortlist [default: 10, or everybody if they are fewer]
    #[arg(long, value_delimiter = ',')]
    k: Vec<ShortlistSize>,
    /// first:N trains on each person's first N images in natural order, half on a random half
    #[arg(long, default_value = "half")]
    split: Split,
    /// Train on all of DIR, and test on this folder of the same people
    #[arg(long, value_name = "TEST_DIR", conflicts_with = "split")]
    test: Option<PathBuf>,
    /// How many times to draw the halves and the baselines' random numbers
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..=1000))]
    trials: u64,
    /// The first trial's seed
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The ridge of LRC and RLRC; try 1e-3 when the shortlist has more images than a face has pixels
    #[arg(long, default_value = "1e-10")]
    ridge: Ridge,
    /// The residual that SRC may leave
    #[arg(long, value_delimiter = ',', default_value = "0.2", value_parser = epsilon)]
    epsilon: Vec<f64>,
    /// The size of a baseline's projection [default: depends on the method]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=4096))]
    components: Option<u16>,
    /// Paint a synthetic occlusion over the test images
    #[arg(long)]
    occlude: Option<Covering>,
    /// How many threads to use [default: one a core]
    #[arg(long)]
    threads: Option<NonZeroUsize>,
    /// Print one JSON object a setting
    #[arg(long, conflicts_with = "csv")]
    json: bool,
    /// Print CSV
    #[arg(long)]
    csv: bool,
    /// Also plot accuracy against K in this SVG file
    #[arg(long, value_name = "FILE", value_parser = svg_file)]
    plot: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Protocol {
    /// Measure how many enrolled people are named, and how many strangers, on whole photos
    Open(eval_open::Args),
    /// Measure how often real faces are taken for pictures, and pictures for real faces
    Liveness(eval_liveness::Args),
}

/// Runs the sweep and prints one row a setting.
pub fn run(args: Args) -> anyhow::Result<()> {
    match args.protocol {
        Some(Protocol::Open(args)) => return eval_open::run(args),
        Some(Protocol::Liveness(args)) => return eval_liveness::run(args),
        None => {}
    }
    let mut dataset = Dataset::open(args.dir.as_deref().context("name a folder of faces")?)?;
    let trials: Vec<Partition> = match &args.test {
        Some(folder) => vec![dataset.test_on(Dataset::open(folder)?)?; args.trials as usize],
        None => (0..args.trials)
            .map(|trial| dataset.split(args.split, args.seed.wrapping_add(trial)))
            .collect::<Result<_, _>>()?,
    };
    let sweep = Sweep {
        modes: args.features,
        sizes: args.size,
        algorithms: args.method,
        shortlists: args.k,
        epsilons: args.epsilon,
        ridge: args.ridge,
        components: args.components.map(usize::from),
        covering: args.occlude,
        seed: args.seed,
    };
    let pool =
        rayon::ThreadPoolBuilder::new().num_threads(args.threads.map_or(0, NonZeroUsize::get)).build()?;
    let rows = pool.install(|| sweep.run(&dataset, &trials, &output::progress("Evaluating", 0)))?;

    if args.json {
        rows.iter().try_for_each(output::json_line)?;
    } else if args.csv {
        let mut writer = csv::Writer::from_writer(std::io::stdout().lock());
        rows.iter().try_for_each(|row| writer.serialize(row))?;
        writer.flush()?;
    } else {
        output::table(
            &["Features", "Size", "Method", "K", "ε", "Accuracy", "µs a probe"],
            rows.iter().map(cells),
        )?;
        if let Some(covering) = args.occlude {
            output::line(format_args!("Test images have a {}.", covering.caption()))?;
        }
    }
    if let Some(path) = &args.plot {
        plot::save(path, &report::charts(&rows))?;
    }
    Ok(())
}

fn cells(row: &Row) -> Vec<String> {
    let spread = row.deviation.map(|deviation| format!(" ± {:.1}", 100.0 * deviation));
    vec![
        row.features.to_owned(),
        format!("{0}x{0}", row.size),
        row.method.to_string(),
        row.k.map(|k| k.to_string()).unwrap_or_default(),
        row.epsilon.map(|epsilon| epsilon.to_string()).unwrap_or_default(),
        format!("{:.1}%{}", 100.0 * row.accuracy, spread.unwrap_or_default()),
        format!("{:.0}", row.micros_per_probe),
    ]
}

pub(super) fn svg_file(text: &str) -> anyhow::Result<PathBuf> {
    ensure!(text.to_ascii_lowercase().ends_with(".svg"), "plots are SVG files, so {text} must end in .svg");
    Ok(text.into())
}

fn pixel_mode(name: &str) -> anyhow::Result<PixelMode> {
    match name.parse()? {
        Extractor::Pixels { normalized, robust } => Ok(PixelMode { normalized, robust }),
        Extractor::Embedding => bail!("embeddings are evaluated by `rlrc eval open`"),
    }
}

fn size(text: &str) -> anyhow::Result<u32> {
    let size = text.parse()?;
    ensure!(pixels::SIZES.contains(&size), pixels::PixelsError::Size(size));
    Ok(size)
}

fn epsilon(text: &str) -> anyhow::Result<f64> {
    let epsilon = text.parse()?;
    ensure!((0.0..1.0).contains(&epsilon), "ε must be at least 0 and less than 1");
    Ok(epsilon)
}
