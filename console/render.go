package console

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"errors"
	"html/template"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/payonce/payonce"
	"github.com/payonce/payonce/console/explain"
)

var (
	//go:embed templates
	templateFiles embed.FS
	//go:embed style.css
	styleFile string

	// style is on one line, since a browser changes line endings before it hashes.
	style     = strings.Join(strings.Fields(styleFile), " ")
	styleHash = sha256.Sum256([]byte(style))
)

var headers = map[string]string{
	"Content-Type": "text/html; charset=utf-8",
	"Content-Security-Policy": "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(styleHash[:]) +
		"'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	"X-Frame-Options":        "DENY",
	"X-Content-Type-Options": "nosniff",
	"Cache-Control":          "no-store",
	// Under "no-referrer" a browser hides the Origin of our own forms, which
	// http.CrossOriginProtection needs on plain HTTP.
	"Referrer-Policy": "same-origin",
}

// templates has one template for each page, each with the layout around it.
var templates = sync.OnceValue(func() map[string]*template.Template {
	layout := template.Must(template.New("layout.html").Funcs(template.FuncMap{
		"link":     link,
		"style":    func() template.CSS { return template.CSS(style) },
		"text":     explain.Text,
		"count":    explain.Count,
		"kind":     explain.Kind,
		"time":     explain.Time,
		"provider": explain.Provider,
		"relative": func(t time.Time) string { return explain.Relative(t, time.Now()) },
		"age":      func(t time.Time) string { return explain.Age(time.Since(t)) },
	}).ParseFS(templateFiles, "templates/layout.html", "templates/parts.html"))

	pages := map[string]*template.Template{}
	for _, name := range []string{"overview", "list", "search", "operation", "orders", "order", "step", "problem"} {
		pages[name] = template.Must(template.Must(layout.Clone()).ParseFS(templateFiles, "templates/"+name+".html"))
	}
	return pages
})

// A page is the answer to a visit: a template with its data, or a redirect.
type page struct {
	template string
	status   int // default: 200
	redirect string

	Heading string
	Tab     string // the part of the navigation that it is under
	Data    any
}

// frame is what the layout shows around every page.
type frame struct {
	page
	Title, Operator, Search string
	Restore                 *payonce.Decision
	Now                     time.Time
}

func (v *visit) render(w http.ResponseWriter, p page) {
	for name, value := range headers {
		w.Header().Set(name, value)
	}
	if p.redirect != "" {
		// http.Redirect would resolve it against a path that may have lost its prefix.
		w.Header().Set("Location", p.redirect)
		w.WriteHeader(http.StatusSeeOther)
		return
	}
	if p.status == http.StatusMethodNotAllowed {
		w.Header().Set("Allow", "GET, HEAD")
	}

	var html bytes.Buffer
	data := frame{page: p, Title: v.Title, Operator: v.operator, Search: payonce.Trim(v.query.Get("q")), Restore: v.restore, Now: v.now}
	if err := templates()[p.template].Execute(&html, data); err != nil {
		http.Error(w, "The console could not draw this page: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.WriteHeader(cmp.Or(p.status, http.StatusOK))
	_, _ = html.WriteTo(w) // the visitor has left
}

type problemData struct {
	Advice, Cause string
	Retry         string // a link
}

func problem(status int, heading, advice string) page {
	return page{template: "problem", status: status, Heading: heading, Data: problemData{Advice: advice}}
}

func badLink() page {
	return problem(http.StatusBadRequest, "This link is not right", "It may have been cut short when it was copied. Start from the overview, or search.")
}

// failure stands in for a page whose records could not be read. Showing part of
// them could pass for showing them all.
func (v *visit) failure(err error) page {
	if errors.Is(err, explain.ErrEmpty) {
		return page{template: "problem", status: http.StatusNotFound, Heading: "There are no records here at all", Data: problemData{}}
	}
	advice := "This says nothing about whether anything was paid. Try again in a moment, and if it lasts, give an engineer the cause below."
	if v.request.Method == http.MethodPost {
		advice = "Your change was not made. " + advice
	}
	return page{template: "problem", status: http.StatusServiceUnavailable, Heading: "The records could not be read",
		Data: problemData{Advice: advice, Cause: err.Error(), Retry: "?" + v.query.Encode()}}
}

// empty reports whether there are no operations at all, which a page with nothing
// to show must say: the namespace may be mistyped.
func (v *visit) empty() (bool, error) {
	err := explain.CheckNotEmpty(v.ctx, v.client)
	if errors.Is(err, explain.ErrEmpty) {
		return true, nil
	}
	return false, err
}
