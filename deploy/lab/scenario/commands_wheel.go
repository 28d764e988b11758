package scenario

import "terraform.local/tfsystem/deploy/lab/wheels"

func (s *story) wheel(args []string) outcome {
	wheel := wheels.Wheel{Name: args[2], Version: args[3]}
	if len(args) > 4 {
		wheel.Source = s.script.ReadFile(args[4])
	}
	s.script.Check(wheels.Put(s.host(args[0]), args[1], wheel))
	return outcome{}
}
