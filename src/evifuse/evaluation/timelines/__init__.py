"""The comparison for raw recordings: splits in time, lasting faults, flicker and delay."""
