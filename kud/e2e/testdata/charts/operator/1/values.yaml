tenants: [east, west]
# A Backup cannot come with the first install: Helm must know its kind by then.
backup: false
