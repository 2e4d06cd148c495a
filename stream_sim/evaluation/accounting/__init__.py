"""Where the time and the energy of one SCME went. It reads the schedule, and never simulates."""
