package compat

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/semel-go/semel/internal/testdb"
	"github.com/semel-go/semel/runner"
)

var screenshots = flag.String("screenshots", "", "write a picture of each of the console's pages to this `folder`")

// One browser serves all parts, since starting it costs more than they do.
func TestConsoleInChromium(t *testing.T) {
	t.Parallel()
	tab := newBrowser(t).tab
	p := newPayouts(t, testdb.Database{Tuned: true, Address: filepath.Join(t.TempDir(), "payouts.db")})
	t.Run("pages fit and show text as text", func(t *testing.T) { checkPages(browser{t, tab}, p) })
	t.Run("another site cannot act", func(t *testing.T) { postFromAnotherSite(browser{t, tab}, p) })
	t.Run("a lost reply is found and settled", func(t *testing.T) { settleLostReply(browser{t, tab}, p) })
}

// reads checks that an element has these texts, in this order.
func (b browser) reads(selector string, texts ...string) {
	b.Helper()
	all := evaluate[string](b, fmt.Sprintf(`document.querySelector(%q).innerText`, selector))
	rest, found := all, false
	for _, text := range texts {
		if _, rest, found = strings.Cut(rest, text); !found {
			b.Fatalf("%s lacks %q in its place:\n%s", selector, text, all)
		}
	}
}

func settleLostReply(b browser, p *payouts) {
	b.follow(chromedp.Navigate(p.url))
	b.reads(".tiles", "Unknown calls", "2", "Oldest unknown", "2 h 1")
	b.follow(chromedp.SendKeys(chromedp.CSS("[name=q]"), " "+p.lost+kb.Enter))
	b.reads("main", "The call with this key", "unknown", "Receipts with this key", "applied")
	b.follow(chromedp.Click(chromedp.CSS(`main a[href^="call?"]`)))
	b.reads(".verdict", "It may or may not have happened")
	b.follow(chromedp.Click(chromedp.CSS(`.facts a[href^="task?"]`)))
	b.reads(".timeline", "Task started", "Attempt 1", "Turned away", "503", "Wait of", "Attempt 2", "it may have run", "connection reset", "Gave up", "Task stopped")
	b.follow(chromedp.Click(chromedp.CSS(`td a[href^="call?"]`)))

	// From here on by keyboard alone.
	b.follow(chromedp.Focus(chromedp.CSS(".verdict a")), chromedp.KeyEvent(kb.Enter))
	b.follow(chromedp.Focus(chromedp.CSS("[value=applied]")),
		chromedp.KeyEvent(" "+kb.Tab+`"tr_4200"`+kb.Tab+"The bank has its receipt."+kb.Tab+kb.Enter))
	b.reads("main", "It happened", "Settled as applied", "on-call: The bank has its receipt.")

	id, err := p.payout.Run(b.Context(), "acme", "invoice-1042", transfer{Payee: "ada", Cents: 4200})
	if err != nil || id != "tr_4200" {
		b.Fatalf("the task went on to %q, %v", id, err)
	}
}

func postFromAnotherSite(b browser, p *payouts) {
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><form method="post" action="%sact"><input name="do" value="cancel">
			<input name="key" value="%s"><input name="reason" value="none"><button>Go</button></form>`, p.url, p.lost)
	}))
	defer other.Close()
	b.follow(chromedp.Navigate(other.URL))
	response, err := chromedp.RunResponse(b.tab, chromedp.Click(chromedp.CSS("button")))
	succeed(b.T, err)
	call, err := p.Call(b.Context(), p.lost)
	succeed(b.T, err)
	if response.Status != http.StatusForbidden || call.Stop == runner.Cancelled {
		b.Fatalf("the console answered %v, and the call stopped as %q", response.Status, call.Stop)
	}
}

func checkPages(b browser, p *payouts) {
	absent := "caller=acme&purpose=refund&key=" + p.lost
	hostile := url.QueryEscape(markup)
	pages := map[string]string{
		"overview": "", "queue": "queue", "receipts": "receipts", "calls": "calls", "tasks": "tasks",
		"empty": "receipts?caller=nobody", "search": "search?q=" + p.lost, "nothing": "search?q=order-17",
		"receipt": "receipt?caller=acme&purpose=transfer&key=" + p.lost, "absent": "receipt?" + absent,
		"markup": "receipt?purpose=transfer&caller=" + hostile + "&key=" + hostile,
		"call":   "call?key=" + p.lost, "task": "task?key=" + runner.TaskID{Owner: "acme", Name: "payout", ID: "invoice-1042"}.Key(),
		"settle": "act?do=settle&key=" + p.lost, "seal": "act?do=seal&" + absent,
	}
	for name, address := range pages {
		b.follow(chromedp.Navigate(p.url + address))
		if name == "markup" {
			b.reads(".facts", markup)
		}
		for _, width := range []int64{375, 1200} {
			succeed(b.T, chromedp.Do(b.tab, chromedp.EmulateViewport(width, 760)))
			if fault := evaluate[string](b, `
				document.querySelector("script, img") ? "stored text became markup" :
				getComputedStyle(document.body).margin != "0px" ? "the policy blocked the style" :
				performance.getEntriesByType("resource").length ? "it loads something" :
				document.documentElement.scrollWidth > innerWidth ? "it is wider than the window" : ""`); fault != "" {
				b.Errorf("%s at %d pixels: %s", name, width, fault)
			}
			if *screenshots != "" {
				b.photograph(fmt.Sprint(name, "-", width))
			}
		}
	}
	const background = `getComputedStyle(document.body).backgroundColor`
	b.prefer("light")
	light := evaluate[string](b, background)
	if b.prefer("dark"); evaluate[string](b, background) == light {
		b.Errorf("the page is %s in the dark too", light)
	}
}

func (b browser) prefer(scheme string) {
	b.Helper()
	_, err := chromedp.Call(b.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	succeed(b.T, err)
}

func (b browser) photograph(name string) {
	b.Helper()
	for _, scheme := range []string{"light", "dark"} {
		b.prefer(scheme)
		picture, err := chromedp.Run(b.tab, chromedp.FullScreenshot(100))
		succeed(b.T, err)
		succeed(b.T, os.WriteFile(filepath.Join(*screenshots, name+"-"+scheme+".png"), picture, 0o600))
	}
}
