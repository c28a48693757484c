//! The loops of: Ranges, sorting, indexing, padding and static quantization.
