//go:build race

package op_test

const raceDetector = true
