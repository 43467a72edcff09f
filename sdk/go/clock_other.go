//go:build !linux && !darwin

package fencepost

func now() instant { return sinceProcessStart() }
