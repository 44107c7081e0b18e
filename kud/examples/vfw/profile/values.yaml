# Overrides of the charts' values. The three apps share this profile, and need none.
