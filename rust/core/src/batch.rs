//! From images to classes, one at a time or many in parallel.
