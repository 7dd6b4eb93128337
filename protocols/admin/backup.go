package admin

import (
	"bufio"
	"net/http"
	"time"

	"sluice/core/config"
)

// backup streams a copy of the spool. It has every tenant's messages and secrets, so
// it is for global administrators, and is a POST for the sake of the audit line.
func backup(x *exchange) (*response, error) {
	if err := x.user.needsGlobal(config.LevelAdmin); err != nil {
		return nil, err
	} else if x.request.Method != http.MethodPost {
		return nil, notSupported.with("this path takes only POST")
	}
	return &response{stream: func(w http.ResponseWriter) {
		w.Header().Set("Content-Type", "application/x-tar")
		to := &patientWriter{ResponseWriter: w}
		out := bufio.NewWriterSize(to, 256<<10)
		err := x.broker.Backup(out)
		if err == nil {
			err = out.Flush()
		}
		if err != nil && !to.begun {
			(&response{Meta: meta{Error: unavailable.with("%v", err)}}).write(w, x.request)
		} else if err != nil {
			panic(http.ErrAbortHandler) // net/http's way to end a response so that the client sees it cut
		}
	}}, nil
}

// patientWriter lets a response take any time while it makes progress.
type patientWriter struct {
	http.ResponseWriter
	begun bool
}

func (w *patientWriter) Write(p []byte) (int, error) {
	w.begun = true
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(exchangeTimeout)) // if it fails, so does the write
	return w.ResponseWriter.Write(p)
}
