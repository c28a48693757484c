use tensorcore::loops::Sequence;

use crate::fixture::*;

#[test]
fn any_range_is_read_and_written_in_row_major_blocks() {
    for_each_seed(600, |rng| {
        let dims = any_dims(rng);
        let stored = pick(rng, &ONE_OF_EACH_SIZE);
        let presented = if rng.bool() { stored } else { pick(rng, &ONE_OF_EACH_SIZE) };
        let writes = rng.bool();
        let mut array = Array::any(rng, stored, &dims, if writes { Overlap::None } else { Overlap::Any });
        let sequence = Sequence::new(&dims, array.operand(), presented);
        assert_eq!(sequence.len(), array.len());
        let start = rng.usize(..=array.len());
        let range = start..rng.usize(start..=array.len());

        let size = presented.size();
        let mut elements = Vec::new();
        let check_len =
            |done: usize, len: usize| assert_eq!(len, Sequence::BLOCK.min(range.len() - done / size));
        if writes {
            // SAFETY: the range lies in the array, and a block has `len` elements.
            unsafe {
                sequence.write(array.data(), range.clone(), |block, len| {
                    check_len(elements.len(), len);
                    let block = std::slice::from_raw_parts_mut(block, len * size);
                    rng.fill(block);
                    elements.extend_from_slice(block);
                });
            }
            assert_eq!(elements.len(), range.len() * size);
            array.expect(start, elements, presented);
        } else {
            // SAFETY: as above.
            unsafe {
                sequence.read(array.data(), range.clone(), |block, len| {
                    check_len(elements.len(), len);
                    elements.extend_from_slice(std::slice::from_raw_parts(block, len * size));
                });
            }
            let expected = &array.expected(presented)[range.start * size..range.end * size];
            assert!(elements == expected, "{dims:?} {:?} {range:?}", array.operand());
        }
        array.check((&dims, range));
    });
}
