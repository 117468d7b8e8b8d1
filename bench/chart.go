package main

import (
	"bytes"
	"fmt"
	"image/color"
	"os"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
)

// peerColors stay distinct for colour-blind readers.
var peerColors = []color.Color{color.RGBA{0, 114, 178, 255}, color.RGBA{213, 94, 0, 255}, color.RGBA{0, 158, 115, 255}}

// drawOutage plots requests a second. others has the peers, then the peers tuned.
func drawOutage(file string, ours tally, others []tally) error {
	p := plot.New()
	p.Title.Text = "1,000 calls start evenly through a 20 s outage (shaded)"
	p.X.Label.Text, p.Y.Label.Text = "Seconds", "Requests a second at the server"
	p.Legend.Top, p.Legend.Padding, p.Legend.XOffs, p.Legend.YOffs = true, 5, -8, -8
	p.Legend.ThumbnailWidth, p.Legend.TextStyle.Font.Size = 24, 10

	all := append([]tally{ours}, others...)
	var end time.Duration
	for _, o := range all {
		end = max(end, o.lastEnd)
	}
	var lines []plot.Plotter
	top := 0.0
	for i, o := range all {
		points := make(plotter.XYs, end/time.Second+2)
		for second := range points {
			points[second].X = float64(second) + 0.5
		}
		for _, at := range o.arrivals {
			points[at/time.Second].Y++
			top = max(top, points[at/time.Second].Y)
		}
		line, err := plotter.NewLine(points)
		if err != nil {
			return err
		}
		line.Width = 2.5
		if i > 0 {
			line.Width, line.Color = 1.5, peerColors[(i-1)%len(peers)]
		}
		if i > len(peers) {
			line.Dashes = []vg.Length{5, 3}
		}
		lines = append(lines, line)
		p.Legend.Add(fmt.Sprintf("%s: %d failed, %.2f requests a call", o.name, o.calls-o.succeeded, o.requestsPerCall()), line)
	}

	down := outageLength.Seconds()
	shade, err := plotter.NewPolygon(plotter.XYs{{}, {X: down}, {X: down, Y: top}, {Y: top}})
	if err != nil {
		return err
	}
	shade.Color, shade.Width = color.Gray{Y: 236}, 0
	p.Add(shade)
	p.Add(lines...)
	p.X.Tick.Marker, p.Y.Tick.Marker = ticksEvery(5), ticksEvery(200)
	return p.Save(10*vg.Inch, 5*vg.Inch, file)
}

func ticksEvery(step int) plot.TickerFunc {
	return func(_, limit float64) (ticks []plot.Tick) {
		for at := 0; float64(at) <= limit; at += step {
			ticks = append(ticks, plot.Tick{Value: float64(at), Label: count(at)})
		}
		return ticks
	}
}

// drawStandings plots payouts a second, with a panel for each number of callers.
func drawStandings(file string, standings ...standing) error {
	var panels []*plot.Plot
	for _, s := range standings {
		p := plot.New()
		p.Title.Text, p.X.Label.Text = callersText(s.callers), "Durable payouts a second, PostgreSQL on loopback"
		var labels plotter.XYLabels
		for i, contender := range []series{s.river, s.dbos, s.ours} { // from the bottom
			speed := 1e9 / contender.median().nanos
			bar, err := plotter.NewBarChart(plotter.Values{speed}, 30)
			if err != nil {
				return err
			}
			bar.Horizontal, bar.XMin, bar.LineStyle.Width, bar.Color = true, float64(i), 0, []color.Color{peerColors[1], peerColors[0], color.Black}[i]
			p.Add(bar)
			labels.XYs, labels.Labels = append(labels.XYs, plotter.XY{X: speed, Y: float64(i)}), append(labels.Labels, contender.perSecond())
		}
		figures, err := plotter.NewLabels(labels)
		if err != nil {
			return err
		}
		figures.Offset = vg.Point{X: 4, Y: -3}
		p.Add(figures)
		p.NominalY("River", "DBOS", "payonce")
		p.X.Max *= 1.1
		p.X.Tick.Marker = plot.ConstantTicks{}
		panels = append(panels, p)
	}
	canvas := vgimg.New(10*vg.Inch, 2.5*vg.Inch)
	tiles := draw.Tiles{Rows: 1, Cols: len(panels), PadX: 24, PadTop: 6, PadBottom: 6, PadLeft: 6, PadRight: 6}
	for i, p := range panels {
		p.Draw(tiles.At(draw.New(canvas), i, 0))
	}
	var png bytes.Buffer
	if _, err := (vgimg.PngCanvas{Canvas: canvas}).WriteTo(&png); err != nil {
		return err
	}
	return os.WriteFile(file, png.Bytes(), 0o644)
}
