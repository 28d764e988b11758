package lifecycle

import (
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/tfsystem/schemas"
)

var notQueued = schemas.Failf(schemas.CodeQueue, "not done; another error says what is wrong with the queue")

// outages tells each failure of the queue once, however many resources meet it. No setting makes a warning of one.
type outages struct {
	// The two are apart because a check block makes a warning of a data source's error.
	ofRefreshes, ofOthers sync.Map
}

func isUnqueued(_ string, failure *schemas.Failure) bool { return failure.Code == schemas.CodeQueue }

// refreshErrors takes the queue's failures out of problems, and reports those that are news. One error fails the plan.
func (o *outages) refreshErrors(problems failures, thing string) diag.Diagnostics {
	unqueued := problems.extract(isUnqueued)
	extractTold(&o.ofRefreshes, unqueued)
	return unqueued.errors(thing, "The state is kept.")
}

// errors is for the calls that Terraform takes as done unless they fail. All but the first are brief.
func (o *outages) errors(problems failures, thing string) diag.Diagnostics {
	unqueued := problems.extract(isUnqueued)
	for host := range extractTold(&o.ofOthers, unqueued) {
		unqueued[host] = notQueued
	}
	return unqueued.errors(thing, "")
}

// extractTold moves out the failures whose cause an earlier call has had.
func extractTold(told *sync.Map, found failures) failures {
	wasTold := map[string]bool{}
	return found.extract(func(_ string, failure *schemas.Failure) bool {
		if _, asked := wasTold[failure.Message]; !asked {
			_, wasTold[failure.Message] = told.LoadOrStore(failure.Message, true)
		}
		return wasTold[failure.Message]
	})
}
