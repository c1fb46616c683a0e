"""An Airflow DAG: fit a model once, and then add each day's new files to it.

It needs `spark-submit` and `bnspark` on the worker's path. The Airflow variables `bnspark_home`, `bnspark_network`,
`bnspark_cases` and `bnspark_model` give the folder that holds jobs/, and the three locations.
"""

from datetime import datetime, timedelta, timezone

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

# Values reach the shell through its environment, so that they are never read as commands.
PLACES = {name.upper(): f"{{{{ var.value.bnspark_{name} }}}}" for name in ("network", "cases", "model")}
SUBMIT = 'spark-submit "$JOBS/{}.py" --cases "$CASES" --out "$MODEL" --log-format json'
JOB = {"env": PLACES | {"JOBS": "{{ var.value.bnspark_home }}/jobs"}, "append_env": True}

with DAG(
    "bnspark",
    schedule="@daily",
    start_date=datetime(2027, 1, 1, tzinfo=timezone.utc),
    catchup=False,
    max_active_runs=1,
    default_args={"retries": 2, "retry_delay": timedelta(minutes=10)},  # A retry goes on from the checkpoints.
):
    # A fit is done when its model has converged. An update that has not is for `update` to finish.
    has_model = """bnspark show "$MODEL" --json 2>/dev/null | grep -qE '"status": "converged"|"updates": '"""
    fit = BashOperator(task_id="fit", bash_command=f'{has_model} || {SUBMIT.format("fit")} --network "$NETWORK"', **JOB)
    # If the table is a rolling window, whose old files are deleted and never compacted, add --expired.
    update = BashOperator(
        task_id="update",
        bash_command=f'{SUBMIT.format("update")} --model "$MODEL" --min-cases 100 --max-drift 0.02',
        **JOB,
    )
    fit >> update
