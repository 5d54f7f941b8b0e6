"""Reports one failed run, with the client configured by the environment alone."""

from datetime import datetime, timezone
from uuid import uuid4

from openlineage.client import OpenLineageClient
from openlineage.client.event_v2 import Job, Run, RunEvent, RunState
from openlineage.client.facet_v2 import error_message_run

client = OpenLineageClient()
run_id = str(uuid4())
error = error_message_run.ErrorMessageRunFacet(message="quota exceeded", programmingLanguage="python")

for state, facets in [(RunState.START, {}), (RunState.FAIL, {"errorMessage": error})]:
    client.emit(
        RunEvent(
            eventType=state,
            eventTime=datetime.now(timezone.utc).isoformat(),
            run=Run(runId=run_id, facets=facets),
            job=Job(namespace="prod", name="nightly.export"),
        )
    )
