level: info
