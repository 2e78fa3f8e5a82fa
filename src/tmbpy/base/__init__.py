"""What every part needs of the process: locks, child programs and output."""
