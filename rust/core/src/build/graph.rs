//! Component trees of a graph.
