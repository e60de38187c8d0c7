//! The hidden Markov tree.
