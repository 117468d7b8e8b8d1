module github.com/payonce/payonce/integration

go 1.26.0

require github.com/payonce/payonce v0.0.0

replace github.com/payonce/payonce => ../
