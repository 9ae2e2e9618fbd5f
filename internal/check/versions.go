package check

// The checks of a versioned write.

// state is all that can be seen of a versioned write's effect.
type state struct{ version, count string }

func (p *probe) state() state {
	if p.file.Versioned == nil {
		p.giveUp("the file has no versioned write")
	}
	return state{p.observe("version", p.file.Versioned.Version, p.first), p.observe("count", p.file.Count, p.first)}
}

// at is the versioned write under a new key.
func (p *probe) at(version string) request {
	key := newKey()
	return p.encode(p.file.Versioned.Write.fill(key, version), key, p.first)
}

// revise sends a write that expects a version, and records the server's decision.
func (p *probe) revise(what, expected string, before state) (request, answer, state) {
	r := p.at(expected)
	a := p.send(what+" "+p.show(expected), r)
	after := p.state()
	p.revisions = append(p.revisions, Revision{p.show(expected), p.show(before.version), after != before})
	return r, a, after
}

// advance makes a write at the current version, which must simply work.
func (p *probe) advance(before state) (request, state) {
	r, a, after := p.revise("write at the current version", before.version, before)
	if !a.success() {
		p.giveUp("a write at the current version got %v instead of a success", a)
	}
	if after.version == before.version {
		p.giveUp("a write at the current version did not change the version")
	}
	return r, after
}

// outdate returns a successful write and the version that it expected, two versions later.
// After only one, a server that stores "expected + 1" unchecked would seem to stand still.
func (p *probe) outdate() (first request, old string, now state) {
	start := p.state()
	first, now = p.advance(start)
	if _, now = p.advance(now); now.version == start.version {
		p.giveUp("the version came back to %s", start.version)
	}
	return first, start.version, now
}

func staleVersion(p *probe) string {
	_, old, now := p.outdate()
	_, a, after := p.revise("write at the stale version", old, now)
	switch {
	case after != now:
		p.fail("a write that expected version %s took effect at version %s", old, now.version)
	case a.success():
		p.fail("a write that expected version %s was told of a success at version %s", old, now.version)
	case !a.refusal():
		p.giveUp("the stale write got %v, neither a success nor a refusal", a)
	}
	p.advance(now) // Otherwise the refusal may have had another cause.
	return "the stale write was refused with " + a.String() + " and changed nothing"
}

func staleRetry(p *probe) string {
	first, _, now := p.outdate()
	a := p.insist("retry", first)
	if p.state() != now {
		p.fail("the retry of a successful write took effect again")
	}
	p.wantSuccess("retry", a, func() request { return p.at(now.version) })
	return "the retry succeeded and changed nothing, although its version was stale by then"
}
