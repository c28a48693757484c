//! The CPU quota of Linux's control groups, which is how a container is given fewer cores than it sees.
//!
//! `std::thread::available_parallelism` reads it too, but allocates.

use std::fmt::{self, Write};
use std::fs::File;
use std::io::Read;
use std::os::fd::FromRawFd;

use arrayvec::ArrayString;

/// The cores that the tightest quota over this process is worth, rounded up.
pub fn cores() -> Option<usize> {
    let mut groups = [0; 4096];
    cores_of(read(format_args!("/proc/self/cgroup"), &mut groups)?, "/sys/fs/cgroup")
}

/// `groups` has lines of `number:controllers:path`, where version 2 names no controllers.
fn cores_of(groups: &str, mount: &str) -> Option<usize> {
    let tightest_of_line = |line: &str| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        if !controllers.is_empty() && !controllers.split(',').any(|name| name == "cpu") {
            return None;
        }
        // A parent's quota binds too. A container may see its own group at the mount's root.
        let ancestors = std::iter::successors(Some(path), |path| Some(path.rsplit_once('/')?.0));
        let quota_of = if controllers.is_empty() { version_2 } else { version_1 };
        ancestors.filter_map(|path| quota_of(mount, path)).min()
    };
    groups.lines().filter_map(tightest_of_line).min()
}

fn version_1(mount: &str, path: &str) -> Option<usize> {
    let (mut quota, mut period) = ([0; 32], [0; 32]);
    ratio(
        read(format_args!("{mount}/cpu{path}/cpu.cfs_quota_us"), &mut quota)?,
        read(format_args!("{mount}/cpu{path}/cpu.cfs_period_us"), &mut period)?,
    )
}

fn version_2(mount: &str, path: &str) -> Option<usize> {
    let mut text = [0; 64];
    let (quota, period) = read(format_args!("{mount}{path}/cpu.max"), &mut text)?.split_once(' ')?;
    ratio(quota, period)
}

/// No quota is written "max" or "-1", neither of which parses.
fn ratio(quota: &str, period: &str) -> Option<usize> {
    let number = |text: &str| text.trim_ascii().parse::<usize>().ok().filter(|&number| number > 0);
    Some(number(quota)?.div_ceil(number(period)?))
}

fn read<'a>(path: fmt::Arguments, buffer: &'a mut [u8]) -> Option<&'a str> {
    let mut name = ArrayString::<1024>::new();
    write!(name, "{path}\0").ok()?;
    // SAFETY: the name ends in a NUL, and nothing else owns the descriptor.
    let mut file = unsafe {
        let descriptor = libc::open(name.as_ptr().cast(), libc::O_RDONLY | libc::O_CLOEXEC);
        (descriptor >= 0).then(|| File::from_raw_fd(descriptor))?
    };
    let length = file.read(buffer).ok()?;
    str::from_utf8(&buffer[..length]).ok()
}

#[cfg(test)]
mod tests {
    use std::{env, fs, process};

    use super::*;

    #[test]
    fn the_tightest_quota_of_a_group_and_its_parents_counts() {
        let mount = env::temp_dir().join(format!("tensorcore-cgroup-{}", process::id()));
        for (file, text) in [
            ("pod/cpu.max", "250000 100000\n"),
            ("pod/free/cpu.max", "max 100000\n"),
            ("pod/loose/cpu.max", "800000 100000\n"),
            ("pod/tight/cpu.max", "5000 100000\n"),
            ("host/cpu.max", "max 100000\n"),
            ("cpu/cpu.cfs_quota_us", "400000\n"),
            ("cpu/cpu.cfs_period_us", "100000\n"),
            ("cpu/free/cpu.cfs_quota_us", "-1\n"),
            ("cpu/free/cpu.cfs_period_us", "100000\n"),
        ] {
            fs::create_dir_all(mount.join(file).parent().unwrap()).unwrap();
            fs::write(mount.join(file), text).unwrap();
        }
        for (groups, cores) in [
            ("0::/pod/free\n", Some(3)),
            ("0::/pod/loose\n", Some(3)),
            ("0::/pod/tight\n", Some(1)),
            ("0::/host\n", None),
            ("3:cpuset:/pod\n2:cpu,cpuacct:/free\n0::/\n", Some(4)),
            ("1:cpu:/not/mounted/here\n", Some(4)),
            ("3:cpuset:/pod\nnonsense\n", None),
        ] {
            assert_eq!(cores_of(groups, mount.to_str().unwrap()), cores, "{groups}");
        }
        fs::remove_dir_all(mount).unwrap();
    }
}
