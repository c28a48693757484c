//! Strided arrays in; rows or columns out.
