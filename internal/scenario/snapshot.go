package scenario

var snapshotScenarios = []Scenario{}
