//! Samples, and how they are printed.

use std::process::Command;
use std::time::{Duration, Instant};

use packhost_tests::Running;

use crate::ratio::Ratio;

/// Contenders take turns this many times, in short rounds, so that a noisy moment hits them all.
pub const ROUNDS: usize = 31;
/// For those whose rounds take seconds.
pub const LONG_ROUNDS: usize = 7;

/// What one contender took.
#[derive(Default)]
pub struct Series {
    /// Each round's time for one operation, with everything that the round had to do.
    rounds: Vec<f64>,
    /// Of each round.
    p99s: Vec<f64>,
    operations: Vec<f64>,
}

fn quantile(values: &[f64], share: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * share).round() as usize]
}

impl Series {
    pub fn add(&mut self, total: Duration, operations: Vec<f64>) {
        self.rounds.push(total.as_secs_f64() / operations.len() as f64);
        self.p99s.push(quantile(&operations, 0.99));
        self.operations.extend(operations);
    }

    /// A round in which only the operations themselves count.
    pub fn add_times(&mut self, operations: Vec<f64>) {
        self.add(Duration::from_secs_f64(operations.iter().sum()), operations);
    }

    /// One round of operations, one after the other.
    pub async fn round<F: Future>(&mut self, count: usize, mut operation: impl FnMut() -> F) {
        let (total, operations) = timed(count, &mut operation).await;
        self.add(total, operations);
    }

    /// One round with `width` operations under way at a time, each in a task.
    pub async fn crowd<F>(
        &mut self,
        width: usize,
        count: usize,
        operation: impl Fn(usize) -> F + Clone + Send + 'static,
    ) where
        F: Future<Output: Send> + Send,
    {
        let start = Instant::now();
        let tasks = (0..width).map(|task| {
            let operation = operation.clone();
            tokio::spawn(async move { timed(count / width, &mut move || operation(task)).await.1 })
        });
        let operations = futures_util::future::try_join_all(tasks).await.unwrap().concat();
        self.add(start.elapsed(), operations);
    }

    /// One round by a script, which warms up and then prints its total and each time, in seconds.
    pub fn script(&mut self, command: &mut Command) {
        let output =
            Running::start(command).wait_up_to(Duration::from_secs(600)).succeeded().json();
        let (total, operations) = serde_json::from_value(output).unwrap();
        self.add(Duration::from_secs_f64(total), operations);
    }

    pub fn median(&self) -> f64 {
        quantile(&self.rounds, 0.5)
    }

    pub fn p99(&self) -> f64 {
        quantile(&self.operations, 0.99)
    }

    /// The width of the middle half of its rounds, as a percentage of their median.
    fn spread(&self) -> f64 {
        100.0 * (quantile(&self.rounds, 0.75) - quantile(&self.rounds, 0.25)) / self.median()
    }

    /// Its time over the other's, round by round.
    pub fn over(&self, other: &Self) -> Ratio {
        Ratio::of(&self.rounds, &other.rounds)
    }

    /// Its p99 over the other's, round by round.
    pub fn p99_over(&self, other: &Self) -> Ratio {
        Ratio::of(&self.p99s, &other.p99s)
    }
}

async fn timed<F: Future>(count: usize, operation: &mut impl FnMut() -> F) -> (Duration, Vec<f64>) {
    let (start, mut operations) = (Instant::now(), Vec::with_capacity(count));
    for _ in 0..count {
        let began = Instant::now();
        operation().await;
        operations.push(began.elapsed().as_secs_f64());
    }
    (start.elapsed(), operations)
}

pub fn time(seconds: f64) -> String {
    match seconds {
        ..1e-3 => format!("{:.1} µs", seconds * 1e6),
        ..1.0 => format!("{:.2} ms", seconds * 1e3),
        _ => format!("{seconds:.2} s"),
    }
}

/// The ratio is the first contender's median over this one's.
pub fn table(title: &str, contenders: &[(&str, &Series)]) {
    println!(
        "\n{title}\n  {:32}{:>12}{:>12}{:>9}{:>11}{:>8}",
        "", "median", "p99", "spread", "a second", "ratio"
    );
    for (name, series) in contenders {
        let (median, ratio) = (series.median(), contenders[0].1.median() / series.median());
        println!(
            "  {name:32}{:>12}{:>12}{:>8.0}%{:>11.0}{ratio:>8.2}",
            time(median),
            time(series.p99()),
            series.spread(),
            1.0 / median
        );
    }
}

pub fn target(what: &str, figure: f64, at_most: f64) {
    println!(
        "  {what}: {figure:.2}, for a target of at most {at_most}: {}",
        if figure <= at_most { "met" } else { "MISSED" }
    );
}
