package orchestrator

import (
	"time"

	"emco/src/internal/outbound"
)

// Webhooks says how controllers with a URL are called.
type Webhooks struct {
	Guard   outbound.Guard
	Timeout time.Duration
}
