package manage

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/internal/driver"
	"sluice/cmd/sluice/internal/semp"
	"sluice/core/declare"
)

// sweepStep is how many messages one request handles, between which there is progress to show and a chance to stop.
const sweepStep = 5000

// sweep is an action on some or all of the messages that an endpoint has when it starts.
type sweep struct {
	cmd       *cobra.Command
	id, limit uint64
	// first, last and total are set by measure.
	first, last uint64
	total       int64
}

func newSweep(cmd *cobra.Command) *sweep {
	w, f := &sweep{cmd: cmd}, cmd.Flags()
	f.SortFlags = false
	f.Uint64VarP(&w.limit, "count", "n", 0, "only this `number` of the oldest messages")
	f.Uint64Var(&w.id, "id", 0, "only the message with this `id`, which browse shows")
	cmd.MarkFlagsMutuallyExclusive("count", "id")
	return w
}

func (w *sweep) measure(s *session, at declare.Path) error {
	s.local = true
	// A script's count or id of 0 must not mean all.
	if f := w.cmd.Flags(); f.Changed("count") && w.limit == 0 || f.Changed("id") && w.id == 0 {
		return driver.Usage.Errorf("--count and --id start at 1; without them it is all the messages")
	} else if w.id != 0 {
		_, err := s.monitor(at, "msgs", fmt.Sprint(w.id))
		w.first, w.last, w.total = w.id, w.id, 1
		return err
	}
	endpoint, err := s.monitor(at)
	w.first, w.last, w.total = 1, uint64(endpoint.number("highestMsgId")), endpoint.number("depth")
	if w.limit != 0 {
		w.total = int64(min(w.limit, uint64(w.total)))
	}
	return err
}

// run calls tally with the result of each step. An interrupt waits for the step
// under way, so that the counts are right.
func (w *sweep) run(s *session, at declare.Path, action string, body record, tally func(record)) error {
	var asked atomic.Int64
	defer s.showProgress(func() string { return fmt.Sprintf("%d of %s", asked.Load(), count(w.total, "message")) })()
	for next := w.first; next != 0 && asked.Load() < w.total; {
		if s.ctx.Err() != nil {
			return context.Cause(s.ctx)
		}
		step := min(sweepStep, w.total-asked.Load())
		body["fromMsgId"], body["toMsgId"], body["maxMsgCount"] = next, w.last, step
		response, err := semp.Send[record](context.WithoutCancel(s.ctx), s.client, http.MethodPut, route("action", at, action), body)
		if err != nil {
			return err
		}
		tally(response.Data)
		asked.Add(step)
		next = uint64(response.Data.number("nextMsgId"))
	}
	return nil
}

func (p Program) purgeCommand(r *resource) *cobra.Command {
	cmd := &cobra.Command{
		Use: "purge NAME", Short: "Delete messages",
		Long: "Delete the messages that are there now, even those that a consumer holds.",
	}
	w, yes := newSweep(cmd), yesFlag(cmd)
	return p.about(r, cmd, func(s *session, at declare.Path, _ []string) error {
		err := w.measure(s, at)
		if err == nil && w.total > 0 {
			err = s.confirm(*yes, fmt.Sprintf("%s from %s", count(w.total, "message"), at[1:])+choose(s.member != "", " on member "+s.member, ""))
		}
		if err != nil {
			return err
		}
		var deleted int64
		err = w.run(s, at, "deleteMsgs", record{}, func(step record) { deleted += step.number("deletedMsgCount") })
		if err == nil || deleted > 0 {
			s.answer(record{"deletedMsgCount": deleted}, func() { s.out.line("deleted %s from %s", count(deleted, "message"), nameOf(at)) })
		}
		return err
	})
}

func (p Program) redriveCommand(r *resource) *cobra.Command {
	cmd := &cobra.Command{
		Use: "redrive NAME", Short: "Move dead messages back to where they came from",
		Long: `Move the dead messages that are there now back to the endpoints in which they
died. A crash neither loses nor repeats one. Those that cannot move stay, and the
exit code is then 4.`,
	}
	w := newSweep(cmd)
	to := cmd.Flags().String("to", "", "move them to this `queue` instead, dead or not")
	_ = cmd.RegisterFlagCompletionFunc("to", p.complete(queues.names))
	return p.about(r, cmd, func(s *session, at declare.Path, _ []string) error {
		err := w.measure(s, at)
		if cmd.Flags().Changed("to") && *to == "" {
			return driver.Usage.Errorf("--to needs the name of a queue")
		} else if err == nil && *to != "" {
			_, err = s.monitor(queues.path(s, *to))
		}
		if err != nil {
			return err
		}
		moved, left := int64(0), map[string]int64{}
		err = w.run(s, at, "redriveMsgs", record{"toQueueName": *to}, func(step record) {
			moved += step.number("movedMsgCount")
			reasons := step.part("leftMsgCountByReason")
			for reason := range reasons {
				left[reason] += reasons.number(reason)
			}
		})
		if err == nil || moved > 0 {
			s.answer(record{"movedMsgCount": moved, "leftMsgCountByReason": left}, func() { s.out.line("moved %s from %s", count(moved, "message"), nameOf(at)) })
		}
		if err != nil || len(left) == 0 {
			return err
		}
		var causes []string
		for _, reason := range slices.Sorted(maps.Keys(left)) {
			causes = append(causes, count(left[reason], "message")+" stayed: "+reason)
		}
		return driver.Refused.Errorf("%s", strings.Join(causes, "\n"))
	})
}
