"""What one does with simulated forecast paths."""
