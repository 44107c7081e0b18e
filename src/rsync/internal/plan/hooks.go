package plan

import (
	"fmt"
	"slices"

	"emco/src/internal/revision"
)

// Helm's delete policies.
const (
	beforeCreation = "before-hook-creation"
	afterSuccess   = "hook-succeeded"
	afterFailure   = "hook-failed"
)

// Hook is a hook of a revision with its identity on the cluster.
type Hook struct {
	ID ID `json:"id"`
	revision.Hook
}

func (h Hook) on(event string) bool { return slices.Contains(h.Events, event) }

// deletedBy reports whether a policy removes the hook's object. None removes
// what would take other objects along.
func (h Hook) deletedBy(policy string) bool {
	return slices.Contains(h.Policies, policy) && !h.ID.Shared()
}

// hookRun is the hooks of one event on their way. It is stored before each step,
// and each object carries Run, so a crash neither repeats nor skips a hook.
type hookRun struct {
	HookEvent string `json:"hookEvent,omitempty"`
	Run       string `json:"run,omitempty"`
	// Queue starts with the hook whose turn it is. Created is set once that is
	// known to have existed.
	Queue   []Hook `json:"queue,omitempty"`
	Created bool   `json:"created,omitempty"`
	// Cleanup are the hooks to delete once the queue has ended or failed.
	Cleanup []Hook `json:"cleanup,omitempty"`
	// Failure is that of the first of the queue, in the given attempt.
	Failure string `json:"failure,omitempty"`
	Attempt int64  `json:"attempt,omitempty"`
}

func (r hookRun) idle() bool { return len(r.Queue) == 0 && len(r.Cleanup) == 0 }

// enter queues the hooks of an event.
func (p *Plan) enter(app *App, phase Phase, event string, hooks []Hook) {
	app.Phase, app.Since, app.Reason, p.advanced = phase, p.course.Now, "", true
	app.hookRun = hookRun{HookEvent: event, Run: fmt.Sprintf("%s-%d", event, p.course.Now.UnixNano())}
	for _, h := range hooks {
		if h.on(event) {
			app.Queue = append(app.Queue, h)
		}
	}
}

// conductHooks plans for the hook whose turn it is, or for the clean-up.
func (p *planner) conductHooks(name string, app *App) {
	if app.Failure != "" && app.Attempt != p.course.Attempt {
		p.enter(app, app.Phase, app.HookEvent, p.hooksOf(name))
	}
	if len(app.Queue) > 0 && app.Failure == "" {
		p.runHook(name, app)
	}
	if len(app.Queue) == 0 || app.Failure != "" {
		p.cleanUp(name, app)
	}
	if len(app.Queue) == 0 {
		return
	}
	h := app.Queue[0]
	app.Reason = fmt.Sprintf("waiting for the %s hook %s", app.HookEvent, h.ID)
	if app.Failure != "" {
		app.Reason = fmt.Sprintf("the %s hook %s has failed", app.HookEvent, h.ID)
		p.note(h.ID, true, fmt.Sprintf("this %s hook %s", app.HookEvent, app.Failure))
	}
}

func (p *planner) runHook(name string, app *App) {
	h := app.Queue[0]
	live, seen := p.live.Objects[h.ID]
	mine := live.exists() && live.Run == app.Run
	if mine {
		app.Created = true
		p.rememberHook(h, live.UID)
	}
	switch {
	case !seen:
	case live.Unreadable != "":
		p.note(h.ID, true, live.Unreadable)
	case p.heldElsewhere(h.ID):
		p.failHook(app, "belongs to "+p.live.Holders[h.ID].Name, false)
	case mine && live.Failure != "":
		p.failHook(app, "has failed: "+live.Failure, true)
	case app.Created && (!mine || live.Succeeded || !runsOnce(h.ID)):
		// As in Helm, one that has been deleted is over. A Job may do that itself.
		p.passHook(app)
	case (mine || live.Deleting) && p.course.Now.Sub(app.Since) > p.course.HookTimeout:
		p.failHook(app, fmt.Sprintf("has not finished within %s%s", p.course.HookTimeout, suffix(live.Stuck)), mine)
	case mine:
		p.wait(h.ID, fmt.Sprintf("this %s hook is running%s", app.HookEvent, suffix(live.Stuck)))
	case live.Deleting:
		p.wait(h.ID, "waiting for its earlier run to be deleted")
	case live.exists() && (h.deletedBy(beforeCreation) || runsOnce(h.ID)):
		p.deleteHook(name, h, live.UID)
	default:
		app.Since = p.course.Now
		p.rememberHook(h, "")
		p.add(Step{Verb: Apply, Subject: h.ID, Wanted: &Wanted{ID: h.ID, Entry: h.Entry}, Run: app.Run, hookOf: name, app: name, stage: 1})
	}
}

func suffix(reason string) string {
	if reason == "" {
		return ""
	}
	return ": " + reason
}

func (p *Plan) rememberHook(h Hook, uid string) {
	p.Inventory.Hooks[h.ID] = Item{App: h.App, APIVersion: h.APIVersion, Stage: h.Stage, Keep: h.Keep, UID: uid, Adopted: true}
	// A chart may have one object both as a hook and as itself.
	if item, both := p.Inventory.Items[h.ID]; both {
		item.Applied = ""
		p.Inventory.Items[h.ID] = item
	}
}

func (p *Plan) passHook(app *App) {
	if h := app.Queue[0]; h.deletedBy(afterSuccess) {
		app.Cleanup = append(slices.Clone(app.Cleanup), h)
	}
	app.Queue, app.Created, app.Since, p.advanced = app.Queue[1:], false, p.course.Now, true
}

func (p *planner) failHook(app *App, failure string, created bool) {
	if h := app.Queue[0]; created && h.deletedBy(afterFailure) {
		app.Cleanup = append(slices.Clone(app.Cleanup), h)
	}
	app.Failure, app.Attempt, p.advanced = failure, p.course.Attempt, true
}

func (p *planner) cleanUp(name string, app *App) {
	app.Cleanup = slices.DeleteFunc(slices.Clone(app.Cleanup), func(h Hook) bool {
		switch live, seen := p.live.Objects[h.ID]; {
		case !seen:
		case live.Unreadable != "":
			p.note(h.ID, true, live.Unreadable)
		case live.Run != app.Run:
			delete(p.Inventory.Hooks, h.ID)
			return true
		case live.Deleting:
			p.wait(h.ID, "this hook is being deleted, as its policy asks")
		default:
			p.deleteHook(name, h, live.UID)
		}
		return false
	})
}

func (p *planner) deleteHook(name string, h Hook, uid string) {
	p.add(Step{Verb: Delete, Subject: h.ID, Target: h.ID, APIVersion: h.APIVersion, UID: uid, Propagation: ending(h.ID), hookOf: name, app: name, stage: 1})
}

func (p *Plan) recordHook(step Step, outcome Outcome) {
	delete(p.Inventory.Notes, step.Subject)
	if step.Verb == Delete {
		return
	}
	app := p.Inventory.Apps[step.hookOf]
	p.rememberHook(app.Queue[0], outcome.UID)
	if app.Created = true; !runsOnce(step.Subject) {
		p.passHook(&app)
	}
	p.Inventory.Apps[step.hookOf] = app
}
