"""Rules, their diagnoses, alert state and notifiers."""
