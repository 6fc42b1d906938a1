"""Model output for each student: risk, band, reasons and what-if."""
