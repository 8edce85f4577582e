"""A ruined temple on a hillside, as dense as a scan. Everything here has Z up, and is in metres."""
