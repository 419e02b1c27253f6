package auth

import (
	"fmt"
	"slices"
)

// everyone stands for all users in a list of admins.
const everyone = "*"

// chooseAdmins checks the admins that were named. If none were, the admin is the
// auth file's only user, or everyone if there is no auth file.
func (u *Users) chooseAdmins(named []string) error {
	users := u.Names()
	switch {
	case len(named) > 0:
		u.admins = named
	case u.Trusting():
		u.admins = []string{everyone}
	case len(users) > 1:
		return fmt.Errorf("auth file %s has %d users: name the admins among them with --admin-users, or give --admin-users '*' to make each one an admin",
			u.path, len(users))
	default:
		u.admins = users
	}
	for _, admin := range u.admins {
		if admin != everyone && !u.Trusting() && !u.Has(admin) {
			return fmt.Errorf("--admin-users names %q, who has no password in auth file %s", admin, u.path)
		}
	}
	return nil
}

// Admin reports whether user may do anything, whatever the grants are.
func (u *Users) Admin(user string) bool {
	return slices.Contains(u.admins, user) || slices.Contains(u.admins, everyone)
}
