//! Counting Windows's processors, which come in groups of at most 64.

/// `groups` are those that the process may run in. Its `mask` describes only one of them, although from
/// Windows 11 on a process starts with them all.
pub fn count_processors(groups: &[u16], mask: usize, size_of_group: impl Fn(u16) -> u32) -> usize {
    let count = match groups {
        [] | [_] => mask.count_ones(),
        _ => groups.iter().copied().map(size_of_group).sum(),
    };
    count.max(1) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_has_all_of_its_groups_or_its_mask_in_one() {
        let count = |groups, mask| count_processors(groups, mask, |group| [32, 32, 16][usize::from(group)]);
        assert_eq!(count(&[0, 1, 2], u32::MAX as usize), 80);
        assert_eq!(count(&[0, 2], 0), 48);
        assert_eq!(count(&[1], 0b1011), 3);
        assert_eq!(count(&[], 0), 1);
    }
}
