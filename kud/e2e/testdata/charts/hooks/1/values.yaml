schema: one
