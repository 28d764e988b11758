package web

import (
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/cmd/tfsystem/internal/progress"
)

const (
	maxNotes = 8
	maxLanes = 300
)

// api answers the page's questions. It keeps nothing of a client, which says what it has.
type api struct{ monitor *progress.Monitor }

func (a api) routes() *http.ServeMux {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /api/runs", a.runs)
	routes.HandleFunc("GET /api/run", a.run)
	routes.HandleFunc("GET /api/jobs", a.jobs)
	return routes
}

type runsAnswer struct {
	Runs  []progress.Summary `json:"runs"`
	Whole bool               `json:"whole"`
}

func (a api) runs(w http.ResponseWriter, _ *http.Request) {
	var answer runsAnswer
	answer.Runs, answer.Whole = a.monitor.Runs()
	send(w, answer)
}

// runAnswer is empty while the run is being read.
type runAnswer struct {
	Fold     int                `json:"fold,omitempty"`
	Now      time.Time          `json:"now,omitzero"`
	Overview *progress.Overview `json:"overview,omitempty"`
	Grid     progress.Grid      `json:"grid"`
	Timeline *progress.Timeline `json:"timeline,omitempty"`
}

func (a api) run(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	// What is no number is zero, and asks for everything.
	fold, _ := strconv.Atoi(query.Get("fold"))
	since, _ := strconv.Atoi(query.Get("since"))
	var answer runAnswer
	a.monitor.Look(query.Get("run"), func(look progress.Snapshot) {
		if fold != look.Fold {
			since = 0
		}
		answer = runAnswer{Fold: look.Fold, Now: look.Now, Overview: new(look.Overview(look.Now, look.Pools, maxNotes)), Grid: look.Grid(since)}
		if query.Has("timeline") {
			answer.Timeline = new(look.Timeline(look.Now, maxLanes))
		}
	})
	send(w, answer)
}

func (a api) jobs(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	detail := &progress.Detail{Run: query.Get("run"), Host: query.Get("host")}
	if detail.Host == "" {
		http.Error(w, "name a host", http.StatusBadRequest)
		return
	}
	if query.Has("kind") {
		detail.Only = &summary.Thing{Kind: query.Get("kind"), Key: query.Get("key")}
	}
	if err := a.monitor.Describe(r.Context(), detail); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	send(w, detail)
}

func send(w http.ResponseWriter, answer any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer) // It fails if the page has gone.
}
