"""What detail is wanted for. Each module decides when to push a plan, and when to pop it.

The handlers import most of these when the add-on is enabled, so they import the planners only
once there is something to plan.
"""
