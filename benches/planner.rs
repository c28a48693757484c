//! The memory planner's arena sizes and times: `cargo bench --bench planner [-- FOLDER]`.
//!
//! With a folder, it plans each CSV file in it. A file has the columns `lower`, `upper` (exclusive) and
//! `size`, and may have `alignment`. Without one, it plans generated problems. Both end with the scaling.

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use fastrand::Rng;
use tensorcore::planner::{BufferRequest, Effort, lower_bound, plan};

#[path = "../src/planner/samples.rs"]
mod samples;

type Fallible<T> = Result<T, Box<dyn Error>>;
type Named = (String, Vec<BufferRequest>);

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("planner: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run() -> Fallible<()> {
    let arguments: Vec<_> = std::env::args_os().skip(1).filter(|argument| argument != "--bench").collect();
    let problems = match &arguments[..] {
        [] => generated_problems(),
        [folder] => read_folder(Path::new(folder))?,
        _ => return Err("the only argument is a folder of CSV files".into()),
    };
    compare_efforts(&problems)?;
    measure_scaling()
}

fn generated_problems() -> Vec<Named> {
    let rng = &mut Rng::with_seed(1);
    let mut problems = vec![
        ("short lifetimes".to_owned(), samples::short_lived(rng, 5000, 60)),
        ("training".to_owned(), samples::training(rng, 2000)),
    ];
    for count in [200, 300, 400, 1000] {
        problems.push(("cut rectangle".to_owned(), samples::cut_rectangle(rng, count)));
    }
    problems.push(("scattered lifetimes".to_owned(), samples::short_lived(rng, 50_000, 50_000)));
    problems.push((
        "scattered, mixed sizes and alignments".to_owned(),
        samples::mixed(rng, 50_000, 12_500, 4096),
    ));
    problems
}

fn read_folder(folder: &Path) -> Fallible<Vec<Named>> {
    let mut problems = Vec::new();
    for entry in folder.read_dir().map_err(|error| format!("{}: {error}", folder.display()))? {
        let entry = entry?;
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        if !name.starts_with('.') && name.to_lowercase().ends_with(".csv") {
            problems.push((name, read_file(&path).map_err(|error| format!("{}: {error}", path.display()))?));
        }
    }
    if problems.is_empty() {
        return Err(format!("{} has no .csv file", folder.display()).into());
    }
    problems.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(problems)
}

fn read_file(path: &Path) -> Fallible<Vec<BufferRequest>> {
    let mut reader = csv::ReaderBuilder::new().trim(csv::Trim::All).flexible(true).from_path(path)?;
    let header = reader.headers().map_err(|error| format!("not UTF-8 text: {error}"))?.clone();
    let find = |name: &str| header.iter().position(|title| title.eq_ignore_ascii_case(name));
    let require = |name| {
        let titles: Vec<_> = header.iter().collect();
        find(name).ok_or_else(|| format!("no column `{name}` among the comma-separated titles {titles:?}"))
    };
    let (lower, upper, size) = (require("lower")?, require("upper")?, require("size")?);

    let mut requests = Vec::new();
    for (record, row) in reader.byte_records().zip(2..) {
        let record = record?;
        if record.iter().all(<[u8]>::is_empty) {
            continue;
        }
        if record.iter().skip(header.len()).any(|field| !field.is_empty()) {
            return Err(format!("row {row} has {} fields under {} titles", record.len(), header.len()).into());
        }
        let number = |column: usize| {
            let text = String::from_utf8_lossy(record.get(column).unwrap_or_default());
            text.parse::<usize>()
                .map_err(|error| format!("row {row}: {} is {text:?}: {error}", &header[column]))
        };
        let (birth, death) = (number(lower)?, number(upper)?);
        if birth >= death || death > 1 << 32 {
            return Err(
                format!("row {row}: lower {birth} and upper {death} break lower < upper <= 2^32").into()
            );
        }
        let alignment = find("alignment").map_or(Ok(1), number)?;
        requests.push(samples::request(number(size)?, alignment, birth as u32, (death - 1) as u32));
    }
    if lower_bound(&requests)? == 0 {
        return Err("no buffer has any bytes".into());
    }
    Ok(requests)
}

/// The arena size, and the time that planning took.
fn timed_plan(requests: &[BufferRequest], effort: Effort) -> Fallible<(usize, Duration)> {
    let start = Instant::now();
    Ok((plan(requests, effort)?.arena_size, start.elapsed()))
}

fn compare_efforts(problems: &[Named]) -> Fallible<()> {
    println!("| problem | buffers | lower bound | quick | / bound | ms | thorough | / bound | ms |");
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|");
    let mut ratios = Vec::new();
    for (name, requests) in problems {
        let bound = lower_bound(requests)?;
        print!("| {} | {} | {bound} |", name.escape_debug().to_string().replace('|', "\\|"), requests.len());
        for effort in [Effort::Quick, Effort::Thorough] {
            let (arena_size, time) =
                timed_plan(requests, effort).map_err(|error| format!("{name}: {error}"))?;
            let ratio = arena_size as f64 / bound as f64;
            print!(" {arena_size} | {ratio:.3} | {:.1} |", time.as_secs_f64() * 1e3);
            ratios.extend((effort == Effort::Thorough).then_some(ratio));
        }
        println!();
    }
    let (mean, worst) =
        (ratios.iter().sum::<f64>() / ratios.len() as f64, ratios.iter().copied().fold(0.0, f64::max));
    println!("\nthorough / bound: mean {mean:.3}, worst {worst:.3}\n");
    Ok(())
}

fn lengthen(request: &mut BufferRequest, index: u32, longest: u32) {
    request.last_use = request.first_use + Rng::with_seed(index.into()).u32(..longest);
}

fn measure_scaling() -> Fallible<()> {
    /// Changes one of many short-lived requests, given its index and their number.
    type Change = fn(&mut BufferRequest, u32, u32);
    let shapes: [(&str, Change); 8] = [
        ("short", |_, _, _| {}),
        ("short, one in 100 throughout", |request, index, count| {
            if index % 100 == 0 {
                (request.first_use, request.last_use) = (0, count);
            }
        }),
        ("all alive at once", |request, _, _| (request.first_use, request.last_use) = (0, u32::MAX)),
        ("all alive, mixed alignments", |request, index, _| {
            *request = samples::request(request.size - index as usize % 61, 1 << (index % 7), 0, 0);
        }),
        ("nested", |request, index, _| (request.first_use, request.last_use) = (index, u32::MAX - index)),
        ("scattered, up to all steps", |request, index, count| lengthen(request, index, count)),
        ("scattered, up to a 16th", |request, index, count| lengthen(request, index, count / 16)),
        ("scattered, mixed alignments", |request, index, count| {
            lengthen(request, index, count);
            (request.size, request.alignment) = (request.size - index as usize % 61, 1 << (index % 7));
        }),
    ];
    println!("| lifetimes | quick, 10,000 buffers, ms | 100,000, ms | ratio |");
    println!("|---|--:|--:|--:|");
    for (name, change) in shapes {
        let problems = [10_000, 100_000].map(|count| {
            let mut requests = samples::short_lived(&mut Rng::with_seed(2), count, 16);
            requests.iter_mut().zip(0..).for_each(|(request, index)| change(request, index, count));
            requests
        });
        // The sizes take turns, so that a slow spell of the machine does not fall on one of them.
        let mut best = [Duration::MAX; 2];
        for turn in 0..10 {
            best[turn % 2] = best[turn % 2].min(timed_plan(&problems[turn % 2], Effort::Quick)?.1);
        }
        let [small, large] = best.map(|time| time.as_secs_f64() * 1e3);
        println!("| {name} | {small:.1} | {large:.1} | {:.1} |", large / small);
    }
    Ok(())
}
