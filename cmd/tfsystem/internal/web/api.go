package web

import (
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"terraform.local/tfsystem/cmd/tfsystem/internal/progress"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/wait"
)

const (
	maxNotes = 8
	maxLanes = 300
	// storyPage is how many changes the page lists at a time.
	storyPage = 100
	// recheckRuns is how often the list of runs is compared for a page that waits for news of it.
	recheckRuns = 500 * time.Millisecond
)

// api answers the page's questions. It keeps nothing of a client, which says what it has.
type api struct{ monitor *progress.Monitor }

func (a api) routes() *http.ServeMux {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /api/runs", a.runs)
	routes.HandleFunc("GET /api/run", a.run)
	routes.HandleFunc("GET /api/jobs", a.jobs)
	routes.HandleFunc("GET /api/story", a.story)
	return routes
}

// tagged is a list that is sent whole, and only if the page has another.
type tagged[T any] struct {
	Tag   string `json:"tag"`
	Items []T    `json:"items,omitempty"`
}

func tag[T any](items []T, has string) tagged[T] {
	encoded, _ := json.Marshal(items) // What cannot be encoded is not sent either.
	list := tagged[T]{Tag: schemas.Digest(encoded)}
	if list.Tag != has {
		list.Items = items
	}
	return list
}

type runsAnswer struct {
	Runs  tagged[progress.Summary] `json:"runs"`
	Whole bool                     `json:"whole"`
}

// runs, with wait, answers only once there is news.
func (a api) runs(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	for {
		runs, whole := a.monitor.Runs()
		answer := runsAnswer{Runs: tag(runs, query.Get("has")), Whole: whole}
		if !query.Has("wait") || answer.Runs.Tag != query.Get("has") || !wait.Sleep(r.Context(), recheckRuns) {
			send(w, answer)
			return
		}
	}
}

// runAnswer is empty while the run is being read.
type runAnswer struct {
	Missing  bool                   `json:"missing,omitempty"`
	Behind   bool                   `json:"behind,omitempty"`
	Fold     int                    `json:"fold,omitempty"`
	Now      time.Time              `json:"now,omitzero"`
	Overview *progress.Overview     `json:"overview,omitempty"`
	Things   tagged[progress.Thing] `json:"things,omitzero"`
	Grid     progress.Grid          `json:"grid,omitzero"`
	Timeline *progress.Timeline     `json:"timeline,omitempty"`
}

func (a api) run(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	// What is no number is zero, and asks for everything.
	fold, _ := strconv.Atoi(query.Get("fold"))
	since, _ := strconv.Atoi(query.Get("since"))
	has := query.Get("has")
	var answer runAnswer
	a.monitor.Look(query.Get("run"), func(look progress.Snapshot) {
		if answer.Missing = !look.Exists(); answer.Missing {
			return
		}
		if fold != look.Fold {
			since, has = 0, ""
		}
		answer = runAnswer{
			Fold: look.Fold, Behind: look.Behind, Now: look.Now, Overview: new(look.Overview(look.Now, look.Pools, maxNotes)),
			Things: tag(look.Things(), has), Grid: look.Grid(look.Now, look.Pools, since),
		}
		if query.Has("timeline") {
			answer.Timeline = new(look.Timeline(look.Now, maxLanes))
		}
	})
	send(w, answer)
}

func (a api) jobs(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	if query.Get("host") == "" {
		http.Error(w, "name a host", http.StatusBadRequest)
		return
	}
	detail, err := a.monitor.Describe(r.Context(), query.Get("run"), query.Get("host"), query.Get("thing"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	send(w, detail)
}

type storyAnswer struct {
	progress.Story
	Whole bool `json:"whole"`
}

func (a api) story(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	var answer storyAnswer
	answer.Story, answer.Whole = a.monitor.Story(progress.StoryQuery{
		Host: query.Get("host"), Key: query.Get("key"), ResourceID: query.Get("resource"), Before: progress.ParseCursor(query.Get("before")),
	}, storyPage)
	send(w, answer)
}

func send(w http.ResponseWriter, answer any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer) // It fails if the page has gone.
}
