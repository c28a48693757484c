//! The example that trains a model with the calls over lists.

use std::process::Command;

use crate::toolchain::{build_program, project_path, run};

#[test]
fn the_training_example_lowers_its_loss() {
    let output = run(&mut Command::new(build_program(&project_path("examples/train.c"))));
    let loss_of = |line: &str| line.split([' ', ',']).skip_while(|&word| word != "loss").nth(1)?.parse().ok();
    let losses: Vec<f64> = output.lines().filter_map(loss_of).collect();
    assert!(losses.len() > 2 && losses[losses.len() - 1] < losses[0] / 100.0, "{output}");
}
