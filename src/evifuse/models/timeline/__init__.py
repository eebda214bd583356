"""The model over time: windows, a classifier, trust with memory, and a filter."""
