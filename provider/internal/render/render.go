// Package render gives each host of a resource its own text, from a Jinja template.
//
// No text is stored. A refresh renders it anew and compares the host with that, so a change of a template, of the
// inventory or of a fact shows as drift. Facts are gathered only for a template that reads one.
package render

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"golang.org/x/sync/errgroup"

	"terraform.local/tfsystem/provider/internal/ansible/hostvars"
	"terraform.local/tfsystem/provider/internal/ansible/jinja"
	"terraform.local/tfsystem/provider/internal/ansible/vars"
	"terraform.local/tfsystem/provider/internal/dispatch"
	"terraform.local/tfsystem/provider/internal/planned"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

const (
	// maxBytes bounds the distinct texts of one resource, which are all in memory at once.
	maxBytes = 1 << 30
	// maxWasted is how long a template may spend on failing, before the hosts that remain get the same error.
	maxWasted = 20 * time.Second
)

// Session has what the resources of one provider block share. It is safe for concurrent use.
type Session struct {
	files files
	facts factCache
}

// NewSession tells plans of each file that it reads.
func NewSession(plans *planned.Log) *Session {
	return &Session{files: files{plans: plans}, facts: factCache{byLogin: map[login]*gathering{}}}
}

// Request is for the texts of one resource, whose attributes must be known.
type Request struct {
	dispatch.Block
	// Attribute is the one that the text is for. If it is a map, each element is a template, and the text is their JSON.
	Attribute string
	Hosts     []string
	// Route leads to any host whose facts are needed.
	Route dispatch.Route
}

// Texts has each host of a Request in one of its maps.
type Texts struct {
	ByHost map[string]string
	// Errors has a *schemas.Failure if the host's own facts could not be gathered, a *PeerError,
	// settings.ErrUnknown if only the apply can tell, or else a fault of the template.
	Errors map[string]error
}

// PeerError says that a template reads the facts of another host, which could not be gathered.
type PeerError struct {
	Peer    string
	Failure *schemas.Failure
}

func (e *PeerError) Error() string {
	return fmt.Sprintf("its template reads the facts of %s: %s", e.Peer, e.Failure.Message)
}

// IsUnanswered reports whether one of Texts.Errors is due to a host that did not answer.
func IsUnanswered(err error) bool {
	if peer, is := errors.AsType[*PeerError](err); is {
		err = peer.Failure
	}
	failure, is := errors.AsType[*schemas.Failure](err)
	return is && failure.Code == schemas.CodeUnreachable
}

// batch is one Request under way.
type batch struct {
	Request
	render   func(scope vars.Scope) (string, error)
	task     *hostvars.Task
	gathered map[string]*gathering

	mu    sync.Mutex
	texts Texts
	// distinct lets hosts share an equal text.
	distinct map[string]string
	bytes    int
	wasted   time.Duration
	// fatal is the error of every host that has yet to be rendered.
	fatal error
}

// Render tries each host, gathers the facts that were missed, and tries those hosts again.
func (s *Session) Render(ctx context.Context, request Request) Texts {
	b := &batch{Request: request, gathered: map[string]*gathering{}, distinct: map[string]string{}}
	b.texts = Texts{ByHost: map[string]string{}, Errors: map[string]error{}}
	if len(request.Hosts) == 0 {
		return b.texts
	}
	b.fatal = b.prepare(&s.files)
	pending := request.Hosts
	for peerRounds := 0; len(pending) > 0; {
		lacks := b.renderAll(ctx, pending)
		pending = lists.Keys(lacks)
		needed, needsPeers := b.toGather(lacks, peerRounds > 0)
		if needsPeers {
			peerRounds++
		}
		maps.Copy(b.gathered, s.facts.gather(ctx, b.Block, needed, b.Route))
	}
	return b.texts
}

// prepare reads the template and its variables.
func (b *batch) prepare(from *files) (err error) {
	members, _ := b.Members() // If they are not known, there is no host to render for.
	b.task = &hostvars.Task{Inventory: b.Settings.Variables(), Hosts: members, Facts: b.factsOf}
	if b.task.Defaults, err = from.merge(b.paths("defaults_files")); err != nil {
		return err
	}
	if b.task.Vars, err = from.merge(b.paths("vars_files")); err != nil {
		return err
	}
	if given, is := valueOf(b.Values["vars"]).(*vars.Dict); is {
		for name, value := range given.All() {
			b.task.Vars.Set(name, value)
		}
	}
	b.render, err = b.parse(from)
	return err
}

func (b *batch) paths(attribute string) []string {
	return lists.Map(tfvalue.As[[]tftypes.Value](b.Values[attribute]), tfvalue.As[string])
}

func (b *batch) parse(from *files) (render func(vars.Scope) (string, error), err error) {
	var template *jinja.Template
	loader, attribute := from.loader("."), b.Attribute
	if _, has := b.Values["template"]; has {
		attribute = "template"
	}
	switch written := b.Values[attribute]; {
	case written.Type().Is(tftypes.Map{}):
		return parseEach(attribute, tfvalue.Texts(written), loader)
	case attribute == "template" && IsPath(b.Values.Text(attribute)):
		loader = from.loader(filepath.Dir(b.Values.Text(attribute)))
		template, err = from.template(b.Values.Text(attribute))
	default:
		template, err = jinja.Parse(vars.Origin{File: attribute, Line: 1}, b.Values.Text(attribute))
	}
	return func(scope vars.Scope) (string, error) { return template.Render(scope, loader) }, err
}

func parseEach(attribute string, texts map[string]string, loader jinja.Loader) (render func(vars.Scope) (string, error), err error) {
	keys, templates := lists.Keys(texts), map[string]*jinja.Template{}
	for _, key := range keys {
		if templates[key], err = jinja.Parse(vars.Origin{File: attribute + "." + key, Line: 1}, texts[key]); err != nil {
			return nil, err
		}
	}
	return func(scope vars.Scope) (_ string, err error) {
		rendered := map[string]string{}
		for _, key := range keys {
			if rendered[key], err = templates[key].Render(scope, loader); err != nil {
				return "", err
			}
		}
		encoded, err := json.Marshal(rendered)
		return string(encoded), err
	}, nil
}

func (b *batch) factsOf(host string) *vars.Dict {
	if g := b.gathered[host]; g != nil {
		return g.facts
	}
	return nil
}

// renderAll settles each host, but for those that lack facts which have yet to be asked for.
func (b *batch) renderAll(ctx context.Context, hosts []string) map[string]*hostvars.LacksFacts {
	lacks := map[string]*hostvars.LacksFacts{}
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for _, host := range hosts {
		workers.Go(func() error {
			text, took, err := b.renderOne(ctx, host)
			b.mu.Lock()
			defer b.mu.Unlock()
			if lack, is := errors.AsType[*hostvars.LacksFacts](err); is {
				if err = b.whyLacking(host, lack.Host); err == nil {
					lacks[host] = lack
					return nil
				}
			} else if err != nil {
				if b.wasted += took; b.wasted > maxWasted {
					b.fatal = err
				}
			}
			b.settle(host, text, err)
			return nil
		})
	}
	_ = workers.Wait() // None fails.
	return lacks
}

func (b *batch) renderOne(ctx context.Context, host string) (text string, took time.Duration, err error) {
	b.mu.Lock()
	err = b.fatal
	b.mu.Unlock()
	if ctx.Err() != nil {
		err = schemas.AsFailure(ctx.Err())
	}
	if err != nil {
		return "", 0, err
	}
	began := time.Now()
	text, err = b.render(b.task.Scope(host))
	return text, time.Since(began), err
}

// whyLacking is nil if the facts of a host may yet be had.
func (b *batch) whyLacking(target, host string) error {
	switch g := b.gathered[host]; {
	case b.Settings.Host(host).Certainty != settings.Known:
		return settings.ErrUnknown
	case g == nil:
		return nil
	case host == target:
		return g.failure
	default:
		return &PeerError{Peer: host, Failure: g.failure}
	}
}

func (b *batch) settle(host, text string, err error) {
	if _, seen := b.distinct[text]; err == nil && !seen {
		if b.bytes += len(text); b.bytes > maxBytes {
			b.fatal = errors.New("the texts of its hosts pass the limit of 1 GiB in all; split the hosts over several resources")
			err = b.fatal
		} else {
			b.distinct[text] = text
		}
	}
	if err != nil {
		b.texts.Errors[host] = err
	} else {
		b.texts.ByHost[host] = b.distinct[text]
	}
}

// toGather lists the hosts whose facts are lacking. A template that has missed those of another host before is
// most likely in a loop, so with ahead it gets all of that list at once.
func (b *batch) toGather(lacks map[string]*hostvars.LacksFacts, ahead bool) (hosts []string, needsPeers bool) {
	wanted := map[string]bool{}
	for target, lack := range lacks {
		needsPeers = needsPeers || lack.Host != target
		if ahead && lack.Host != target && !wanted[lack.Host] {
			maps.Copy(wanted, lists.Set(lack.Peers))
		}
		wanted[lack.Host] = true
	}
	return lists.Filter(lists.Keys(wanted), func(host string) bool {
		return b.gathered[host] == nil && b.Settings.Host(host).Certainty == settings.Known
	}), needsPeers
}
