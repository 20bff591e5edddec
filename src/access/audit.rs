/// A kind of change, as the audit log names it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    CreateGallery,
    DeleteGallery,
    RefitGallery,
    /// The daemon moved some subjects to its network: those that were left, up to the entry's subject.
    UpgradeGallery,
    SetStrangerRate,
    CreateSubject,
    RenameSubject,
    UpdateSubject,
    MergeSubjects,
    DeleteSubject,
    Enroll,
    DeleteSample,
    RejectSighting,
    UndoCorrection,
    NameVisits,
    DeleteVisits,
    SetRetention,
    CreateToken,
    RevokeToken,
    AddCamera,
    UpdateCamera,
    RemoveCamera,
    Restore,
}

impl Action {
    /// The stored name, which never changes once released.
    pub fn name(self) -> &'static str {
        match self {
            Self::CreateGallery => "create-gallery",
            Self::DeleteGallery => "delete-gallery",
            Self::RefitGallery => "refit-gallery",
            Self::UpgradeGallery => "upgrade-gallery",
            Self::SetStrangerRate => "set-stranger-rate",
            Self::CreateSubject => "create-subject",
            Self::RenameSubject => "rename-subject",
            Self::UpdateSubject => "update-subject",
            Self::MergeSubjects => "merge-subjects",
            Self::DeleteSubject => "delete-subject",
            Self::Enroll => "enroll",
            Self::DeleteSample => "delete-sample",
            Self::RejectSighting => "reject-sighting",
            Self::UndoCorrection => "undo-correction",
            Self::NameVisits => "name-visits",
            Self::DeleteVisits => "delete-visits",
            Self::SetRetention => "set-retention",
            Self::CreateToken => "create-token",
            Self::RevokeToken => "revoke-token",
            Self::AddCamera => "add-camera",
            Self::UpdateCamera => "update-camera",
            Self::RemoveCamera => "remove-camera",
            Self::Restore => "restore",
        }
    }
}
