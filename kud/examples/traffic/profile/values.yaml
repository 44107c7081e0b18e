# Overrides of the charts' values. The two apps need none.
