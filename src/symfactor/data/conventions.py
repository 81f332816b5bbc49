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
    "lengths": "lengths episode_lengths seq_lens",
    "filled": "mask masks valid",
    "step": "step steps timestep timesteps time_step step_id step_index step_idx step_number frame_index tick t",
    "factors": "factors latents_classes labels",
}
"""The names of each role, likeliest first. Stable-Baselines3, CleanRL, RLlib, Dreamer and D4RL need nothing more."""

COUNTERS = re.compile(r"_?index(_level_\d+_)?|level_0|idx|id|row_(id|number)|frame(_id|_number)?|unnamed:.*|#")
"""Names of row numbers. A column of such a name that does not count may be a position."""

OUTCOMES = re.compile(r".*(rew|return|done|prob|discount|success|advantage|value|vf_|logit|(prev|previous|last)_act).*")
"""Bookkeeping that rises and falls by its nature. Any other that does so may be a position too."""

RUNS = "run runs run_id trial trials trial_id session"
"""Names of an episode's number, if the column never falls."""

BOOKKEEPING = re.compile(
    r"(next[_./]|prev_|previous_|last_)?("
    r"(.*_)?(rewards?|returns?|time|timestamps?|date|datetime|dones?|seed)|(rewards?|time|timestamp|infos?|episode)[_./(].*"
    r"|(global_|total_|env_)steps?|(actions?|acts?)([_./\[].*|\d+)?|rews?|rew_buf|discounts?|log_?probs?|(is_)?success"
    r"|elapsed(_.*)?|task_index|infos?|advantages?|value_targets|vf_preds|agent_index|unroll_id|weights_seq_no|stepid"
    rf"|step_count|terminated|truncated|reset|epsilon|q_values?|values|logits|_final_.*|(meta|metadata|mask|collector|log)/.*|{COUNTERS.pattern})"
)
"""Names of what is never part of an observation. Anything else that is left out gets a warning."""


@dataclass(frozen=True)
class Convention:
    """How one tool's logs differ from the usual. Names are separated by spaces, and may hold wildcards.

    Attributes:
        signs: names by which its logs are known. All must be there.
        names: by role, the names that replace the usual ones. `a | b` takes b only where there is no a.
        episodes: finds the `episode` and the `name` in an array's name, unless each episode is a group.
        documented: whether the tool itself settles that an action leads from its row, and that no reset is hidden.
        robot: whether cameras are scaled down, and stand back where a state was logged.
    """

    tool: str = ""
    signs: str = ""
    names: Mapping[str, str] = field(default_factory=dict)
    episodes: str = ""
    documented: bool = False
    robot: bool = False


CONVENTIONS = (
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
