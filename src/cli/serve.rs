//! `rlrc serve`: the daemon.

use std::io::Write;
use std::num::NonZeroUsize;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use bytesize::ByteSize;
use humantime::Duration;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use super::advice;
use super::logging::Logging;
use super::output;
use super::paths::{DataDir, ModelsDir};
use crate::access::Secret;
use crate::classify::open_set::StrangerRate;
use crate::gallery::Unusable;
use crate::history::HistoryConfig;
use crate::proto::ErrorReason;
use crate::server::tls::{self, Tls, Uncertified};
use crate::server::{self, Listener, Metrics, process};
use crate::service::{self, Service, ServiceConfig};
use crate::store::{Location, StoreError};

/// One network thread keeps this many workers busy.
const WORKERS_PER_NETWORK_THREAD: usize = 4;
/// A smaller budget is more likely to be a number that lacks its unit.
const MIN_STREAM_MEMORY: ByteSize = ByteSize::mib(16);

/// The arguments of `rlrc serve`.
#[derive(clap::Args)]
pub struct Args {
    /// A TOML file whose keys are these flags
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The address for gRPC
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:50051")]
    listen: String,
    /// The address for the console, /metrics, /healthz and /readyz
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8551")]
    http: String,
    /// postgres://USER@HOST/NAME, or sqlite://PATH [default: rlrc.db in the data folder]
    #[arg(long, value_name = "URL")]
    database: Option<String>,
    #[command(flatten)]
    data: DataDir,
    #[command(flatten)]
    models: ModelsDir,
    /// The share of strangers that may be given a name, such as 0.1%
    #[arg(long, value_name = "SHARE", default_value_t)]
    stranger_rate: StrangerRate,
    /// Threads that process frames [default: one a core]
    #[arg(long, value_name = "N")]
    workers: Option<NonZeroUsize>,
    /// The most camera streams at once
    #[arg(long, value_name = "N", default_value_t = 1024, value_parser = clap::value_parser!(u32).range(1..))]
    max_streams: u32,
    /// The memory that all camera streams may hold, such as 2GiB [default: half of the container's or machine's]
    #[arg(long, value_name = "SIZE", value_parser = parse_stream_memory)]
    stream_memory: Option<ByteSize>,
    /// End a stream whose client sends or reads nothing for this long
    #[arg(long, value_name = "TIME", default_value = "5m")]
    idle_timeout: Duration,
    /// End each live stream after about this long, so that cameras spread over new replicas [default: never]
    #[arg(long, value_name = "TIME")]
    max_stream_age: Option<Duration>,
    /// Stop naming people after this long without PostgreSQL
    #[arg(long, value_name = "TIME", default_value = "5m")]
    max_staleness: Duration,
    /// The most visits to keep, for all galleries together; 0 stores none [default: no limit]
    #[arg(long, value_name = "N")]
    sightings: Option<u16>,
    /// How long to keep visits in galleries with no age of their own [default: 7d, or 1h if upgraded]
    #[arg(long, value_name = "TIME")]
    sighting_age: Option<Duration>,
    #[command(flatten)]
    security: Security,
    #[command(flatten)]
    integrations: super::sinks::Integrations,
    #[command(flatten)]
    frigate: super::frigate::FrigateFlags,
    #[command(flatten)]
    logging: Logging,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Security")]
struct Security {
    /// Serve both addresses over TLS with this PEM certificate chain
    #[arg(long, value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// That certificate's key
    #[arg(long, value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// Take tokens only from clients whose certificate this PEM certificate signed
    #[arg(long, value_name = "FILE")]
    tls_client_ca: Option<PathBuf>,
    /// A proxy provides TLS, so listen beyond loopback without it
    #[arg(long)]
    behind_tls_proxy: bool,
    /// The first admin token, in place of one made up and left in the data folder
    #[arg(long, value_name = "TOKEN")]
    admin_token: Option<String>,
    /// Revoke the token named "admin" and make a new one
    #[arg(long)]
    reset_admin_token: bool,
}

/// Runs the daemon until it is told to stop.
pub fn run(args: Args) -> anyhow::Result<()> {
    args.logging.start();
    process::prepare();
    let workers = args.workers.or(std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(workers.div_ceil(WORKERS_PER_NETWORK_THREAD))
        .max_blocking_threads(workers + 2)
        .thread_name("network")
        .enable_all()
        .build()?;
    // On a worker of the runtime, so that no call has to wake a second thread.
    runtime.block_on(runtime.spawn(serve(args, workers)))?
}

async fn serve(args: Args, workers: usize) -> anyhow::Result<()> {
    let pack = args.models.pack()?;
    for notice in pack.notices() {
        tracing::warn!("{notice}");
    }
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let grpc = args.security.bind(&args.listen, Uncertified::Refused).await?;
    let http = args.security.bind(&args.http, Uncertified::OpenRoutesOnly).await?;

    let metrics = Metrics::install()?;
    let service = Service::open(&pack, args.service_config(workers)?).await.map_err(explain_failed_start)?;
    warn_of_unusable_galleries(&service);
    args.security.ensure_admin(&service, &args.data).await?;
    let sinks = args.integrations.start(&service)?;
    let frigate = args.frigate.start(&service, &args.integrations)?;
    tracing::info!(grpc = %url(&grpc)?, http = %url(&http)?, workers, "listening");

    let shutdown = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    server::run(&service, metrics, grpc, http, shutdown).await?;
    if let Some(frigate) = frigate {
        frigate.stop().await;
    }
    sinks.finish().await;
    service.close().await;
    Ok(())
}

fn parse_stream_memory(text: &str) -> anyhow::Result<ByteSize> {
    let size = text.parse().ok().filter(|&size| size >= MIN_STREAM_MEMORY);
    size.with_context(|| {
        format!("give a size of {MIN_STREAM_MEMORY} or more with its unit, such as 512MiB or 2GiB")
    })
}

impl Args {
    /// By default, the other half of the memory is left for the models, the galleries and photos.
    fn stream_memory(&self) -> anyhow::Result<usize> {
        let bytes = self.stream_memory.map(|size| size.0).or_else(|| Some(process::memory_limit()? / 2));
        Ok(bytes.context("cannot tell how much memory there is: give --stream-memory")? as usize)
    }

    fn service_config(&self, workers: usize) -> anyhow::Result<ServiceConfig> {
        let database = match &self.database {
            Some(url) => url.parse()?,
            None => Location::Sqlite(std::path::absolute(self.data.data_dir.join("rlrc.db"))?),
        };
        if let Location::Sqlite(path) = &database {
            create_folder_of(path)?;
        }
        Ok(ServiceConfig {
            database,
            stranger_rate: self.stranger_rate,
            workers,
            max_streams: self.max_streams as usize,
            stream_memory: self.stream_memory()?,
            idle_timeout: self.idle_timeout.into(),
            max_stream_age: self.max_stream_age.map(Into::into),
            max_staleness: self.max_staleness.into(),
            history: HistoryConfig {
                max_count: self.sightings.map(Into::into),
                default_age: self.sighting_age.map(Into::into),
            },
            feed: self.integrations.feed_config()?,
        })
    }
}

impl Security {
    async fn bind(&self, address: &str, uncertified: Uncertified) -> anyhow::Result<Listener> {
        let tls = self.tls(uncertified)?;
        let refused = || format!("cannot listen on {address}");
        let places: Vec<_> = tokio::net::lookup_host(address).await.with_context(refused)?.collect();
        ensure!(
            tls.is_some()
                || self.behind_tls_proxy
                || places.iter().all(|place| place.ip().to_canonical().is_loopback()),
            "refusing to listen on {address} without TLS, as tokens and faces would cross the network in the \
             clear: give --tls-cert and --tls-key, or --behind-tls-proxy if a proxy provides TLS"
        );
        Ok(Listener { socket: TcpListener::bind(&places[..]).await.with_context(refused)?, tls })
    }

    fn tls(&self, uncertified: Uncertified) -> anyhow::Result<Option<Tls>> {
        let client_ca = self.tls_client_ca.as_deref();
        match (&self.tls_cert, &self.tls_key, client_ca) {
            (Some(chain), Some(key), _) => Ok(Some(tls::acceptor(chain, key, client_ca, uncertified)?)),
            (None, None, None) => Ok(None),
            _ => bail!("TLS needs both --tls-cert and --tls-key"),
        }
    }

    async fn ensure_admin(&self, service: &Service, data: &DataDir) -> anyhow::Result<()> {
        if let Some(chosen) = &self.admin_token {
            service.access.ensure_admin(&Secret::chosen(chosen)?, self.reset_admin_token, || Ok(())).await?;
            return Ok(());
        }
        let (secret, path) = (Secret::random(), data.admin_token());
        let save = || {
            create_folder_of(&path)?;
            let mut file = output::PrivateFile::create(&path)?;
            writeln!(file, "{}", secret.reveal())?;
            file.finish()
        };
        if service
            .access
            .ensure_admin(&secret, self.reset_admin_token, || save().map_err(|e| format!("{e:#}")))
            .await?
        {
            tracing::info!("wrote the admin token to {}", path.display());
        }
        Ok(())
    }
}

fn explain_failed_start(error: service::Error) -> anyhow::Error {
    let damaged = matches!(error, service::Error::Store(StoreError::Damaged(_) | StoreError::Emptied(_)));
    let advice = advice::for_reason(ErrorReason::DatabaseDamaged).filter(|_| damaged);
    anyhow::Error::msg(advice::with_advice(format_args!("{:#}", anyhow::Error::from(error)), advice))
}

fn warn_of_unusable_galleries(service: &Service) {
    for gallery in service.all_galleries().iter() {
        match gallery.recipe() {
            Ok(_) | Err(Unusable::Upgrading { .. }) => {}
            Err(Unusable::Uncalibrated(reason)) => tracing::warn!("{reason}"),
            Err(cause) => {
                tracing::warn!("{}", advice::with_advice(cause, advice::for_reason(ErrorReason::NeedsRefit)))
            }
        }
    }
}

fn create_folder_of(file: &Path) -> anyhow::Result<()> {
    let folder = file.parent().unwrap_or(file);
    let created = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.with_context(|| format!("cannot create the folder {}", folder.display()))
}

fn url(listener: &Listener) -> std::io::Result<String> {
    Ok(format!(
        "{}://{}",
        if listener.tls.is_some() { "https" } else { "http" },
        listener.socket.local_addr()?
    ))
}
