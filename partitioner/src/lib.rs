//! Assigns the processes of a parallel simulation to workers.
