package check

import "bytes"

// The checks of what a key stands for.

func plainRetry(p *probe) string {
	m, r := p.meter(p.first, p.unit), p.fresh()
	first := m.apply(r)
	if again := m.retry(r, 1); again.status != first.status || !bytes.Equal(again.body, first.body) {
		return "one effect; the retry succeeded, but its answer differs from the first"
	}
	return "one effect, and the same answer twice"
}

func reorderedJSON(p *probe) string {
	r := p.fresh()
	other, changed := r.write, false
	if p.file.isJSON(other) {
		other.Body, changed = reorder([]byte(other.Body))
	}
	if !changed {
		p.giveUp("the write's body has no JSON object with two fields to reorder")
	}
	m := p.meter(p.first, p.unit)
	m.apply(r)
	m.retry(p.encode(other, r.key, r.as), 1)
	return "one effect, and the reordered retry succeeded"
}

func changedPayload(p *probe) string {
	m, r := p.meter(p.first, p.unit), p.fresh()
	m.apply(r)
	a := p.send("changed write under the same key", p.keyed(p.file.Changed, r.key, p.first))
	if m.lap().Sign() != 0 {
		p.fail("the changed write had an effect under a key that was used already")
	}
	// A changed write that is invalid or invisible would be refused, or seem so, by any server.
	p.must("changed write under a new key", p.keyed(p.file.Changed, newKey(), p.first))
	switch {
	case m.lap().Sign() == 0:
		p.giveUp("the changed write does not move the count under a new key either")
	case a.success():
		p.fail("the changed write was told of a success (%v) and had no effect", a)
	case !a.refusal():
		p.giveUp("the changed write got %v, neither a success nor a refusal", a)
	}
	return "the changed write was refused with " + a.String() + " and had no effect"
}

func otherCaller(p *probe) string {
	if p.file.OtherCaller == nil {
		p.giveUp("the file has no other_caller")
	}
	// Each caller reads the count for itself, since it may see only its own effects.
	unit, r := p.calibrate(p.other), p.fresh()
	p.meter(p.first, p.unit).apply(r)
	theirs := p.meter(p.other, unit)
	a := p.insist("other caller under the same key", p.keyed(p.file.Write, r.key, p.other))
	n := theirs.effects()
	p.wantSuccess("other caller's write", a, func() request { return p.keyed(p.file.Write, newKey(), p.other) })
	if n != 1 {
		p.fail("the other caller was told of a success, and its write had %d effects", n)
	}
	// The other's key may have replaced the first one's.
	p.meter(p.first, p.unit).retry(r, 1)
	return "one key had one effect for each of two callers"
}
