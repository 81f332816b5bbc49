"""What the tools that write logs call things. This is all that is known of them; the readers know only containers."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import filter as matching

USUAL = {
    "observations": "observations observation obs obses images image imgs states state frames frame pixels img obs_buf",
    "actions": "actions action acts act act_buf",
    "next_observations": "next_observations next_observation next_obs next_obses next_images next_image next_states "
    "next_state next_frames next_frame observations_next observation_next obs_next new_obs obs2 obs2_buf",
    "final_observations": "final_observations final_observation final_obs terminal_observations terminal_observation",
    "episode": "episode episodes episode_id episode_ids episode_index episode_idx episode_number episode_no ep ep_id "
    "eps_id trajectory trajectory_id traj traj_id traj_ids rollout rollout_id",
    "environment": "env_id env_ids env_idx env_index",
    "ends": "terminals terminal terminated terminateds terminations termination timeouts timeout truncated truncateds "
    "truncations truncation dones done is_last is_terminal is_done episode_end episode_terminals done_buf",
    "starts": "episode_starts episode_start is_first",
    "end_rows": "episode_ends meta/episode_ends",
    "splits": "",
    "lengths": "lengths episode_lengths seq_lens",
    "filled": "mask masks valid",
    "step": "step steps timestep timesteps time_step step_id step_index step_idx step_number frame_index tick t",
    "time": "timestamp timestamps time times time_s time_ms time_us time_ns ts seconds stamp datetime elapsed "
    "elapsed_time",
    "allowed": "action_mask action_masks actions_mask legal_actions legal_actions_mask valid_actions avail_actions "
    "available_actions",
    "action_names": "action_names action_meanings action_name action_label",
    "factors": "factors latents_classes labels",
}
"""The names of each role, likeliest first. Stable-Baselines3, CleanRL, RLlib, Dreamer and D4RL need nothing more."""

ACTION_COLUMN = re.compile(r"(actions?|acts?)([_./\[]\W*(?P<suffix>.+?)\]?|(?P<number>\d+))?")
ACTION_ARRAY = re.compile(r"(actions?|acts?)(_\d+)?|act_buf")

COUNTERS = re.compile(r"_?index(_level_\d+_)?|level_0|idx|id|row_(id|number)|frame(_id|_number)?|unnamed:.*|#")
"""Names of row numbers. A column of such a name that does not count may be a position."""

OUTCOMES = re.compile(
    r".*(rew|return|done|prob|discount|success|advantage|q_value|value_target|vf_|logit|termin|truncat).*|r|values"
    r"|(.*_)?act(ion)?s?([_./\[\d].*)?|(dyn|enc|dec|log|mask|collector)/.*"
)
"""Bookkeeping that the actions change by its nature, and an agent's own memory. Any other that they change is state."""

TIMEOUTS = re.compile("trunc|timeout|is_last")
"""Names of flags that are set when an episode times out."""

RUNS = re.compile("(run|trial)(s|_id)?|session")
"""Names of an episode's number, if the column never falls."""

BOOKKEEPING = re.compile(
    r"(next[_./]|prev_|previous_|last_)?("
    r"(.*_)?(rewards?|returns?|time|timestamps?|date|datetime|dones?|seed)|(rewards?|time|timestamp|infos?|episode)[_./(].*"
    r"|(global_|total_|env_)steps?|(actions?|acts?)([_./\[].*|\d+)?|rews?|rew_buf|discounts?|log_?probs?|(is_)?success"
    r"|elapsed(_.*)?|task_index|infos?|advantages?|value_targets|vf_preds|agent_index|unroll_id|weights_seq_no|stepid"
    r"|step_count|terminated|truncated|reset|epsilon|q_values?|values|logits|_final_.*|consec"
    rf"|(meta|metadata|mask|collector|log|dyn|enc|dec)/.*|{COUNTERS.pattern})"
)
"""Names of what is no part of an observation, unless the actions change it. Any other left out gets a warning."""


@dataclass(frozen=True)
class Convention:
    """How one tool's logs differ from the usual. Names are separated by spaces, and may hold wildcards.

    Attributes:
        signs: names by which its logs are known. All must be there.
        names: by role, the names that replace the usual ones. `a | b` takes b only where there is no a.
        episodes: finds the `episode` and the `name` in an array's name, unless each episode is a group.
        documented: whether the tool hides no reset, and its actions lead from their row unless the steps say otherwise.
        robot: whether cameras are scaled down, and stand back where a state was logged.
        refusal: why its logs cannot be read, and what to do.
    """

    tool: str = ""
    signs: str = ""
    names: Mapping[str, str] = field(default_factory=dict)
    episodes: str = ""
    documented: bool = False
    robot: bool = False
    refusal: str = ""


COMPACT_BUFFER = (
    "This buffer was dumped by TorchRL's FlatStorageCheckpointer, NestedStorageCheckpointer or H5StorageCheckpointer, "
    "which fold the next observations away. Load it with TorchRL, and save buffer[:].to_h5(path)."
)

CONVENTIONS = (
    Convention("TorchRL", "*is_full *shift", refusal=COMPACT_BUFFER),
    Convention("imitation", "obs acts indices terminal", {"splits": "indices", "ignore": "terminal"}, documented=True),
    Convention(
        "d3rlpy",
        "num_episodes actions_0",
        {"ignore": "columns num_episodes version terminated"},
        episodes=r"(?P<name>[a-z_]+)_(?P<episode>\d+)(_(?P<field>\d+))?",
        documented=True,
    ),
    Convention(
        "robomimic",
        "data/demo_*/actions",
        # Its dones mark every row at which the task is done, and its states are the simulator's.
        {"observations": "obs/* | states", "ignore": "dones"},
        documented=True,
        robot=True,
    ),
    Convention("diffusion policy", "data/action meta/episode_ends", {"observations": "*"}, documented=True, robot=True),
    Convention(
        "LeRobot",
        "action observation* episode_index frame_index",
        {"observations": "observation*"},
        documented=True,
        robot=True,
    ),
    Convention("ALOHA", "*action *observations/qpos", documented=True, robot=True),
    Convention("", "act*_0 act*_1", episodes=r"(?P<name>[a-z_]+)_(?P<episode>\d+)(?P<field>)"),
    Convention(
        "TorchRL",
        "action* next/done",
        {
            "observations": "observation observation/* | pixels | *",
            "ends": "next/done next/terminated next/truncated",
            "episode": "collector/traj_ids",
            "ignore": "done terminated truncated is_init",
        },
    ),
)

ROBOT_STATES = "observation.state state agent_pos observations/qpos qpos obs/joint_pos obs/robot0_joint_pos"
"""Where a robot's position is logged, of which its actions may be targets."""

KIND_KEY = "action_kind"
"""Our own files say here that whole numbers are displacements."""

NAMES_KEY, FIELDS_KEY = "column_names", "source_fields"
"""Our own files name the columns of their observations here, and say in JSON what an environment gave for them."""

BUFFER_STATE = ("pos", "full", "ptr", "size", "buffer_size", "n_envs")
"""Single numbers that are saved with a whole buffer."""


def convention_of(names: Iterable[str]) -> Convention:
    names = list(names)
    known = (tool for tool in CONVENTIONS if all(matching(names, sign) for sign in tool.signs.split()))
    return next(known, Convention())
