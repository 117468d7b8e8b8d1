package op_test

// peopleSteps offers the decisions and the upkeep that the bounds allow.
func (m *model) peopleSteps(w *world) {
	if m.group {
		next := *w
		next.groupHeld = !w.groupHeld
		did := "releases the group"
		if next.groupHeld {
			did = "holds the group"
		}
		m.offer(&next, step{"on-call", did, ""})
	}
	if w.stored == 0 {
		return
	}
	if m.holds {
		m.decide(*w, change{kind: hold}, step{"on-call", "holds it", ""})
		m.decide(*w, change{kind: release}, step{"on-call", "releases it", ""})
	}
	if m.resolve {
		m.resolutions(w)
	}
	if m.prune {
		m.decide(*w, change{kind: report}, step{"Recover", "reports it", ""})
		m.decide(*w, change{kind: prune}, step{"Prune", "drops its bodies", ""})
	}
}

// resolutions records what the provider truly said at any earlier time.
func (m *model) resolutions(w *world) {
	if w.remote.ran {
		m.decide(*w, change{kind: resolveRan}, step{"on-call", "resolves it as run", ""})
	}
	for i, asked := range m.instants {
		if asked <= w.now && (!w.remote.ran || asked <= w.remote.ranAt) {
			m.decide(*w, change{kind: resolveNotRun, asOf: asked, restoredAt: w.restoredAt}, step{"on-call", "resolves it as not run, as the provider said at", m.instantNames[i]})
		}
	}
}

func (m *model) decide(w world, c change, s step) {
	res := m.apply(&w, c)
	if res.refused && w.broken == 0 {
		return
	}
	m.doubt(w, res, step{s.who, s.did, "but the write is in doubt"})
	m.commit(&w, res.write)
	m.offer(&w, s)
}
