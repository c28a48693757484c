//! The program behind `examples/run`, on PPM files as image editors save them and on other files.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use tensorcore::kernels::Isa;

use crate::toolchain::{BUILD_DIR, build_program, project_path, run};

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| build_program(&project_path("examples/image_batch.c")));

fn save(name: &str, parts: &[&[u8]]) -> PathBuf {
    let path = BUILD_DIR.join(format!("{name}.ppm"));
    fs::write(&path, parts.concat()).unwrap();
    path
}

fn assert_normalised(output: &str, label: &str, colour: [f64; 3]) {
    let line = output.lines().find_map(|line| line.strip_prefix(label)).expect(output);
    let found: Vec<f64> = line.split_whitespace().map(|number| number.parse().unwrap()).collect();
    for (channel, (mean, deviation)) in [(0.485, 0.229), (0.456, 0.224), (0.406, 0.225)].iter().enumerate() {
        let expected = (colour[channel] / 255.0 - mean) / deviation;
        assert!((found[channel] - expected).abs() < 2e-3, "{label} {found:?} is not from {colour:?}");
    }
}

/// Four by two pixels. The centre's are the middle two of each row; the first byte looks like whitespace.
const PIXELS: [u8; 24] =
    [10, 35, 32, 0, 50, 250, 40, 60, 200, 255, 255, 255, 0, 0, 0, 80, 70, 150, 120, 80, 100, 9, 9, 9];

/// One test, since nextest would have several processes build the program at once.
#[test]
fn the_image_example_prepares_a_batch() {
    draws_its_own_images();
    reads_every_form_of_binary_ppm();
    names_what_is_wrong_with_other_files();
}

fn draws_its_own_images() {
    let output = run(Command::new(&*PROGRAM).env_remove("TENSORCORE_ISA"));
    let best = Isa::available().last().unwrap().name().to_str().unwrap();
    assert!(output.lines().next().unwrap().ends_with(best), "{output}");
    for expected in
        ["reallocation required", "fits the existing", "batch [3, 3, 224, 224]", "but the storage has"]
    {
        assert!(output.contains(expected), "no {expected:?} in {output}");
    }
}

fn reads_every_form_of_binary_ppm() {
    let wide = |factor: u16| PIXELS.map(|sample| (u16::from(sample) * factor).to_be_bytes()).concat();
    let files = [
        save("image_magick", &[b"P6\n4 2\n255\n", &PIXELS]),
        save("gimp", &[b"P6\n# Created by GIMP version 2.10.34 PNM plug-in\n4 2\n255\n", &PIXELS]),
        save("comments", &[b"P6#a\n#\n\t4#7 7\r2 # b\n255#c\n", &PIXELS, b"\n"]),
        save("sixteen_bits", &[b"P6\n4 2\n65535\n", &wide(257)]),
        save("ten_bits", &[b"P6 4 2 1020 ", &wide(4)]),
    ];
    let output = run(Command::new(&*PROGRAM).args(&files));
    assert!(output.contains("batch [5, 3, 2, 2]"), "{output}");
    for file in files {
        let output = run(Command::new(&*PROGRAM).arg(file));
        assert_normalised(&output, "channel means:", [60.0, 65.0, 175.0]);
        assert_normalised(&output, "top right of the first crop:", [40.0, 60.0, 200.0]);
    }
}

fn names_what_is_wrong_with_other_files() {
    let header = b"P6\n4 2\n255\n";
    let cases = [
        (BUILD_DIR.join("missing.ppm"), "No such file"),
        (BUILD_DIR.clone(), "Is a directory"),
        (save("empty", &[]), "empty"),
        (save("png", &[b"\x89PNG\r\n"]), "a PNG image"),
        (save("jpeg", &[b"\xff\xd8\xff\xe0"]), "a JPEG image"),
        (save("text", &[b"hello"]), "unknown format"),
        (save("ascii", &[b"P3\n1 1\n255\n0 0 0\n"]), "an ASCII PPM"),
        (save("grey", &[b"P5\n1 1\n255\n0"]), "greyscale"),
        (save("short_header", &[b"P6\n4 # and then nothing"]), "cut short at the height"),
        (save("no_width", &[b"P6\n0 2\n255\n"]), "the width is not"),
        (save("negative", &[b"P6\n4 -2\n255\n"]), "the height is not"),
        (save("long_number", &[b"P6\n99999999999999999999999 2\n255\n"]), "the width is not"),
        (save("huge", &[b"P6\n16777216 16777216\n255\n"]), "844424930131968 bytes"),
        (save("maxval", &[b"P6\n4 2\n65536\n"]), "the maxval is not"),
        (save("bright", &[b"P6\n4 2\n100\n", &PIXELS]), "250 is above the maxval of 100"),
        (save("short", &[header, &PIXELS[..20]]), "20 of 24 bytes"),
        (save("long", &[header, &PIXELS, b"xyz"]), "more bytes"),
        (save("frames", &[header, &PIXELS, header, &PIXELS]), "more than one image"),
        (save("windows", &[b"P6\r\n4 2\r\n255\r\n", &PIXELS]), "Windows line endings"),
    ];
    for (file, cause) in cases {
        let output = Command::new(&*PROGRAM).arg(&file).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(1), "{message}");
        let rest = message.strip_prefix(file.to_str().unwrap()).expect(&message);
        assert!(rest.contains(cause), "no {cause:?} in {message}");
    }
}
