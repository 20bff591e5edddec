//! A program that runs beside a test.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::thread::JoinHandle;

use parking_lot::Mutex;
use serde_json::Value;

use crate::support::eventually;

/// A child that is killed when dropped, and the lines that it prints to either stream.
pub struct Process {
    child: Child,
    lines: Arc<Mutex<Vec<String>>>,
    readers: Vec<JoinHandle<()>>,
    /// How many lines have been waited for or skipped.
    read: usize,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        Self::with_input(command, Stdio::null())
    }

    pub fn with_input(command: &mut Command, input: Stdio) -> Self {
        let spawned = command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.unwrap_or_else(|error| panic!("{:?}: {error}", command.get_program()));
        let lines = Arc::new(Mutex::new(Vec::new()));
        let pipes: [Box<dyn Read + Send>; 2] =
            [Box::new(child.stdout.take().unwrap()), Box::new(child.stderr.take().unwrap())];
        let readers = pipes.map(|pipe| {
            let (printed, lines) = (BufReader::new(pipe).lines().map_while(Result::ok), lines.clone());
            std::thread::spawn(move || printed.for_each(|line| lines.lock().push(line)))
        });
        Self { child, lines, readers: readers.into(), read: 0 }
    }

    /// Waits for the next line that holds all of `parts`.
    pub async fn line(&mut self, parts: &[&str]) -> String {
        let holds = |line: &String| parts.iter().all(|part| line.contains(part));
        let find = async || self.lines.lock()[self.read..].iter().position(holds);
        self.read += 1 + eventually(&format!("a line holds {parts:?}"), find).await;
        self.lines.lock()[self.read - 1].clone()
    }

    /// Likewise, for the JSON object that the line ends with.
    pub async fn row(&mut self, parts: &[&str]) -> Value {
        let line = self.line(parts).await;
        serde_json::from_str(&line[line.find('{').unwrap()..]).unwrap()
    }

    /// Passes over all that has been printed so far.
    pub fn skip(&mut self) {
        self.read = self.lines.lock().len();
    }

    pub fn printed(&self) -> String {
        self.lines.lock().join("\n")
    }

    pub fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    pub fn signal(&self, signal: i32) {
        send_signal(self.pid(), signal);
    }

    /// Waits until it has ended and all its lines are in.
    pub async fn ended(&mut self) -> ExitStatus {
        let status = eventually("the program ends", async || self.child.try_wait().unwrap()).await;
        self.readers.drain(..).for_each(|reader| reader.join().unwrap());
        status
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
        if std::thread::panicking() {
            let lines = self.lines.lock();
            eprintln!("a program's last lines:\n{}", lines[lines.len().saturating_sub(12)..].join("\n"));
        }
    }
}

/// Signals a child that has not been waited for.
pub fn send_signal(child: i32, signal: i32) {
    // SAFETY: `kill` takes no pointers.
    assert_eq!(unsafe { libc::kill(child, signal) }, 0);
}

/// What a program prints to standard output. It must succeed.
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{:?}: {error}", command.get_program()));
    let [printed, complaints] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{command:?} failed:\n{printed}{complaints}");
    printed
}
