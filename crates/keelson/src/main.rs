//! The command line: reads flags, prepares files, and runs the server until a signal stops it.

mod commands;
mod flags;
mod logging;
mod pki;
mod stand_in;
mod up;

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use keelson_server::config::{CertificateFiles, Extras};
use keelson_server::{Config, Server};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::flags::Flags;
use crate::logging::Logger;
use crate::up::{Prepared, RENEWAL_CHECKS, Up};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Room for the deepest object that the decoders admit. Only the pages that get used take memory.
const STACK_BYTES: usize = 16 << 20;
const VERSION: &str = concat!("Kubernetes v1.34.3\nkeelson ", env!("CARGO_PKG_VERSION"), "\n");

/// An error is a line for the user, with the cause and the cure.
type Result<T, E = Box<dyn Error + Send + Sync>> = std::result::Result<T, E>;

fn main() -> ExitCode {
    let Err(error) = commands::dispatch(std::env::args_os()) else { return ExitCode::SUCCESS };
    for line in error.to_string().lines() {
        let _ = writeln!(io::stderr(), "keelson: {line}");
    }
    ExitCode::FAILURE
}

/// A reader that has gone, as after `| head`, is no failure.
fn print(text: &str) {
    let _ = io::stdout().write_all(text.as_bytes());
}

/// The server, with or without `up`.
fn run(mut flags: Flags) -> Result<()> {
    if flags.is_on("help") || flags.is_on("version") {
        print(&if flags.is_on("help") { flags::help() } else { VERSION.into() });
        return Ok(());
    }
    let up = flags.up.then(|| Up::from_flags(&mut flags));
    let logger = Logger::from_flags(&mut flags);
    let mut config = flags.config();
    let mut extras = flags.extras();
    if !flags.mistakes.is_empty() {
        return Err(flags.mistakes.join("\n").into());
    }
    tracing::subscriber::set_global_default(logger.clone())?;

    if let Some(storage) = stand_in::ask(&flags.list("etcd-servers"))? {
        (config.storage, extras.etcd) = (storage, None);
    }
    let up = up.map(|up| up.ready(&mut config)).transpose()?;
    if config.serving.identity == CertificateFiles::default() {
        config.serving.identity = pki::default_serving(&flags.path("cert-dir").unwrap_or_default(), &config)?;
    }
    // Every watch may be a connection. If the limit cannot be raised, the listener says so when it is reached.
    let most = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most });

    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build()?;
    let served = runtime.block_on(serve(config, extras, up));
    runtime.shutdown_background();
    logger.settle();
    served
}

async fn serve(config: Config, extras: Extras, up: Option<Prepared>) -> Result<()> {
    let mut signals = [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?];
    let server = Server::start_with(config, extras).await?;
    tracing::info!("serving on https://{}", server.address());
    if let Some(up) = up {
        print(&up.publish(server.address())?);
        tokio::spawn(up.keep_fresh(server.address(), RENEWAL_CHECKS));
    }
    let shutdown = async move {
        either(&mut signals).await;
        tracing::info!("stopping");
        // A second signal does not wait for requests. Nothing acknowledged is lost by that.
        tokio::spawn(async move {
            either(&mut signals).await;
            std::process::exit(1);
        });
    };
    server.run_until(shutdown).await;
    Ok(())
}

async fn either([first, second]: &mut [Signal; 2]) {
    tokio::select! {
        _ = first.recv() => {}
        _ = second.recv() => {}
    }
}
