"""The combination rules, with a file for each family. `registry` names them."""
