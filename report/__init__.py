"""Results → sweeps, tables, figures and documents."""
