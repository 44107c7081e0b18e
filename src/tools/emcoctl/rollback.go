package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"

	"emco/src/tools/emcoctl/internal/action"
	"emco/src/tools/emcoctl/internal/client"
)

func (a *app) rollbackCommand() *cobra.Command {
	var f verbFlags
	var body struct {
		Metadata struct {
			Description string `json:"description,omitempty"`
		} `json:"metadata"`
		Spec struct {
			Revision string `json:"revision"`
		} `json:"spec"`
	}
	request := client.Request{Method: http.MethodPost, ContentType: "application/json"}
	command := &cobra.Command{
		Use:     "rollback GROUP REVISION",
		Short:   "Deliver an earlier revision of a group again",
		Example: `  emcoctl rollback projects/shop/composite-apps/store/v1/deployment-intent-groups/rollout 2 --wait`,
		Args: cobra.MatchAll(cobra.ExactArgs(2), func(_ *cobra.Command, args []string) (err error) {
			if number, err := strconv.Atoi(args[1]); err != nil || number < 1 {
				return fmt.Errorf("%q is not the number of a revision: see emcoctl history", args[1])
			}
			body.Spec.Revision = args[1]
			request.Anchor, err = groupRoute(args[0], "rollback")
			return err
		}),
		RunE: func(command *cobra.Command, _ []string) error {
			api, err := a.connect()
			if err != nil {
				return err
			}
			if request.Body, err = json.Marshal(body); err != nil {
				return err
			}
			return a.runner(api, f).Run(command.Context(), action.Apply, []action.Step{{Request: request}})
		},
	}
	command.Flags().StringVar(&body.Metadata.Description, "description", "", "`TEXT` that the history shows for the new revision")
	waitFlag(command, &f.wait)
	return command
}
